// Which algorithm does a job.
#pragma once
#include <string>

#include "kernels/conv/problem/problem.hpp"
#include "kernels/conv/problem/workspace.hpp"
#include "kernels/conv/winograd/plan.hpp"

namespace voxgrad::kernels {

struct Choice {
  Algorithm algorithm = Algorithm::Reference;  // never Auto
  WinogradPlan plan = {};
};

/// "direct", or "winograd 4x4x2" with the cells in a tile.
std::string to_string(const Choice& choice);

/// `wanted`, or for Auto the one with the lowest estimate. Throws if `wanted` cannot do the job.
template <class T>
Choice choose(const Job<T>& job, Algorithm wanted);

/// Does the job, or only measures if the workspace does.
template <class T>
void run(const Job<T>& job, const Choice& choice, Workspace& workspace);

}  // namespace voxgrad::kernels
