#pragma once
#include "kernels/conv/problem/problem.hpp"
#include "kernels/conv/problem/workspace.hpp"
#include "kernels/conv/winograd/plan.hpp"

namespace voxgrad::kernels {

/// Any pass of a float32 convolution for which `plan_winograd` has given a plan.
void winograd(const Problem<float>& problem, const WinogradPlan& plan, Workspace& workspace);

}  // namespace voxgrad::kernels
