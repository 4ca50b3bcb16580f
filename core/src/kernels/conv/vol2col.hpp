#pragma once
#include "kernels/conv/problem/problem.hpp"
#include "kernels/conv/problem/workspace.hpp"

namespace voxgrad::kernels {

/// Any pass of any convolution, as Eigen's matrix product of an unfolded copy of the volume.
template <class T>
void vol2col_gemm(const Problem<T>& problem, Workspace& workspace);

}  // namespace voxgrad::kernels
