#pragma once
#include "kernels/conv/problem/problem.hpp"
#include "kernels/conv/problem/workspace.hpp"

namespace voxgrad::kernels {

/// Any pass of any float32 convolution in SIMD, with just the multiplications of the definition.
void direct(const Problem<float>& problem, Workspace& workspace);

/// The voxels that the algorithm copies for a single cell, over the taps that read them. The copy includes everything
/// between the taps, so a huge stride or dilation makes this algorithm useless.
double direct_waste(const Problem<float>& problem);

/// An estimate of its time, in cycles of one core.
double direct_cycles(const Problem<float>& problem);

}  // namespace voxgrad::kernels
