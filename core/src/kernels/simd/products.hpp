// The product of two matrices that fit in a core's cache. It needs no plan and no tables, so it suits the tiles of
// attention and stacks of small matrices. A large product is a convolution instead: see ../matmul.cpp.
#pragma once
#include <cstdint>

#include "for_floats.hpp"
#include "rows.hpp"

namespace voxgrad::kernels::simd {

/// Rows that have room for `width` elements, which fill whole vectors. Row r starts at first + r * step.
template <class T>
struct PaddedRows {
  T* first = nullptr;
  std::int64_t width = 0;
  std::int64_t step = width;

  T* operator[](std::int64_t r) const { return first + r * step; }
  PaddedRows from(std::int64_t r) const { return {(*this)[r], width, step}; }
  /// The first `length` elements of `count` rows.
  Rows<T> part(std::int64_t count, std::int64_t length) const { return {first, count, length, step}; }
};

template <class T>
struct ProductLoops {
  /// The elements in a vector.
  std::int64_t lanes;
  /// y = a b, or y += a b. Row k of b starts at b + k * b_step, and is as wide as those of y.
  void (*multiply)(const Rows<T>& a, const T* b, std::int64_t b_step, const PaddedRows<T>& y, bool add);
};

ForFloats<ProductLoops> product_loops();

}  // namespace voxgrad::kernels::simd
