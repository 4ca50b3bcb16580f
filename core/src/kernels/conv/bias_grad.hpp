#pragma once
#include "kernels/conv/problem/problem.hpp"

namespace voxgrad::kernels {

/// Sums `dy` over all but its channels, and stores the sums as `problem.finish` does. It allocates nothing.
template <class T>
void sum_channels(const Problem<T>& problem, const View<T>& dy, T* sums, std::int64_t step);

}  // namespace voxgrad::kernels
