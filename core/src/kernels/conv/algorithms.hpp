// The four ways to do a Job, from the plainest to the fastest. Each does all three passes.
#pragma once
#include "kernels/conv/problem/problem.hpp"
#include "kernels/conv/problem/workspace.hpp"

namespace voxgrad::kernels {

struct WinogradPlan;

template <class T>
void reference(const Job<T>& job);

template <class T>
void vol2col_gemm(const Job<T>& job, Workspace& workspace);

void direct(const Job<float>& job, Workspace& workspace);

void winograd(const Job<float>& job, const WinogradPlan& plan, Workspace& workspace);

}  // namespace voxgrad::kernels
