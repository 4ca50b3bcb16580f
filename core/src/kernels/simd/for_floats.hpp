// Each file in this folder is compiled once for each SIMD target, and holds only loops over dense blocks. It hands
// the best target's loops to a driver in the folder above, which deals with tensors, strides and threads.
#pragma once
#include <cstdint>
#include <tuple>

namespace voxgrad::kernels::simd {

/// A table of loops for each float type: `std::get<Loops<T>>` picks one.
template <template <class> class Loops>
using ForFloats = std::tuple<Loops<float>, Loops<double>>;

/// Elements in the widest vector of any target. Every target's width divides it.
constexpr std::int64_t max_lanes = 16;

constexpr std::int64_t round_up_to_vectors(std::int64_t count) {
  return (count + max_lanes - 1) / max_lanes * max_lanes;
}

}  // namespace voxgrad::kernels::simd
