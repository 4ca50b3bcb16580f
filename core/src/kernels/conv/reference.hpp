#pragma once
#include "kernels/conv/problem/problem.hpp"

namespace voxgrad::kernels {

/// Any pass of any convolution, with one plain loop nest on one thread.
template <class T>
void reference(const Problem<T>& problem);

}  // namespace voxgrad::kernels
