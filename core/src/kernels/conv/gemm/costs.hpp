// What the basic steps cost, in cycles of one core for one vector. The algorithms add these up to estimate their time,
// so that the fastest can be chosen without timing anything. The numbers were fitted to timings of single layers.
#pragma once
#include <cstdint>

#include "kernels/conv/gemm/block_sizes.hpp"

namespace voxgrad::kernels {

/// A multiply-add in the microkernel. A block that is one vector wide waits for its loads.
constexpr double multiply_cycles(std::int64_t width_in_vectors) { return width_in_vectors == 1 ? 0.7 : 0.55; }

constexpr double store_cycles = 2;  ///< storing a finished sum, or the result of a transform
constexpr double copy_cycles = 2;   ///< moving a vector between a tensor and a packed buffer
constexpr double row_cycles = 30;   ///< starting on a new row of a tensor, whatever its length

/// The extra wait for a vector that the innermost loop of a thin layer finds in L2, and not in L1.
constexpr double l2_read_cycles = 1.5;

/// The extra wait for a vector of a buffer of this many floats, when that is too large for L2, or even for L3.
constexpr double stream_cycles(double floats) { return floats <= l2_floats ? 0 : floats <= l3_floats ? 1 : 4; }

}  // namespace voxgrad::kernels
