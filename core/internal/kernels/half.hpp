// Rows of half-precision numbers to float and back, in vectors. Kernels call these in their loads and stores.
#pragma once
#include <cstdint>
#include <voxgrad/dtype.hpp>

namespace voxgrad::kernels {

/// `count` rows of `length` numbers, and the steps between them in each of the two buffers, in elements.
struct HalfRows {
  std::int64_t length = 0;
  std::int64_t count = 1;
  std::int64_t half_row_step = 0;
  std::int64_t float_row_step = 0;
  std::int64_t half_step = 1;  ///< along a row; only steps of 1 are fast
  std::int64_t float_step = 1;
};

/// `dtype` is Float16 or BFloat16. Widening is exact.
void widen(DType dtype, const std::uint16_t* from, float* to, const HalfRows& rows);
/// Rounds to the nearest, and ties to even.
void narrow(DType dtype, const float* from, std::uint16_t* to, const HalfRows& rows);

}  // namespace voxgrad::kernels
