#pragma once
#include "kernels/conv/problem/problem.hpp"
#include "kernels/conv/problem/workspace.hpp"

namespace voxgrad::kernels {

/// Any pass of any float32 convolution in SIMD, with just the multiplications of the definition.
void direct(const Problem<float>& problem, Workspace& workspace);

/// An estimate of its time, in cycles of one core.
double direct_cycles(const Problem<float>& problem);

}  // namespace voxgrad::kernels
