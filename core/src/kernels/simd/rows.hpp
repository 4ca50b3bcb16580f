#pragma once
#include <cstdint>

#include "for_floats.hpp"
#include "kernels/fold.hpp"

namespace voxgrad::kernels::simd {

/// `count` rows of `length` elements. Element i of row r is first[r * row_step + i * step].
template <class T>
struct Rows {
  const T* first = nullptr;
  std::int64_t count = 0;
  std::int64_t length = 0;
  std::int64_t row_step = 0;
  std::int64_t step = 1;

  Rows transposed() const { return {first, length, count, step, row_step}; }
};

/// They take `Rows` by reference. The caller of one that took them by value would store the members singly, and load
/// them in pairs to copy them. Such a load waits until all earlier stores are done, those of the last row included.
template <class T>
struct RowLoops {
  /// Copies row r to y + r * y_step. With a `row_step` of 1 this is a transposition, which is done in vectors too.
  void (*copy)(const Rows<T>& rows, T* y, std::int64_t y_step);
  /// Copies one row past the caches, with non-temporal stores.
  void (*stream)(const T* x, std::int64_t length, T* y);
  /// y[r] = the fold of row r. The step is 1.
  void (*fold_each)(Fold fold, const Rows<T>& rows, T* y);
  /// Folds row r into the one at y + r * y_step. The step is 1.
  void (*fold_into)(Fold fold, const Rows<T>& rows, T* y, std::int64_t y_step);
};

ForFloats<RowLoops> row_loops();

template <class T>
RowLoops<T> row_loops_of() {
  return std::get<RowLoops<T>>(row_loops());
}

}  // namespace voxgrad::kernels::simd
