// Which algorithm does a job.
#pragma once
#include <string>

#include "kernels/conv/job.hpp"
#include "kernels/conv/workspace.hpp"

namespace voxgrad::kernels {

/// `wanted`, or for Auto the one with the lowest estimate. Throws if `wanted` cannot do the job.
template <class T>
Algorithm choose(const Job<T>& job, Algorithm wanted);

/// For the profiler: "winograd 4x4x2".
template <class T>
std::string describe(const Job<T>& job, Algorithm algorithm);

/// Does the job, or only measures if the workspace does. The algorithm is one that `choose` returned.
template <class T>
void run(const Job<T>& job, Algorithm algorithm, Workspace& workspace);

}  // namespace voxgrad::kernels
