// The width of the vectors. It is that of the best SIMD target, with one exception. Up to eight channels would fill
// only half of an AVX-512 vector, and so double the size of every buffer. They run on the code that is compiled for
// AVX2.
#pragma once
#include <cstdint>

namespace voxgrad::kernels {

/// The floats in a vector, on the SIMD target that is in use.
std::int64_t vector_lanes();

/// The floats in the vectors that hold this many channels.
std::int64_t lanes_for(std::int64_t channels);

/// Whether a volume is best kept planar, with each channel apart, and not with its channels last. That is so if its
/// rows fill vectors better than its channels do.
inline bool suits_planar(std::int64_t channels, std::int64_t width) {
  const bool fills_vectors = channels == 8 && vector_lanes() <= 8;
  return channels <= 12 && !fills_vectors && width >= 16;
}

}  // namespace voxgrad::kernels
