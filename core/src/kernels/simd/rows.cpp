// Copying and folding rows, which are often as short as one voxel's channels.
#include "rows.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/rows.cpp"
#include <hwy/foreach_target.h>

#include "vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxgrad::kernels::simd::HWY_NAMESPACE {
namespace {

// Copies rows whose step is 1 (or 0, which repeats one value) in the widest vectors that fit. The last vector of a
// row overlaps the one before it, so there is no tail.
template <bool repeat, class D, class T>
void copy_in_vectors(D d, Rows<T> rows, T* y, std::int64_t y_step) {
  constexpr std::int64_t width = hn::MaxLanes(D());
  if constexpr (width > 1) {
    if (rows.length < width) return copy_in_vectors<repeat>(hn::Half<D>(), rows, y, y_step);
  }
  const std::int64_t last = rows.length - width;
  const T* x = rows.first;
  for (std::int64_t r = 0; r < rows.count; ++r, x += rows.row_step, y += y_step) {
    const auto ending = repeat ? hn::Set(d, *x) : hn::LoadU(d, x + last);
    for (std::int64_t i = 0; i < last; i += width) hn::StoreU(repeat ? ending : hn::LoadU(d, x + i), d, y + i);
    hn::StoreU(ending, d, y + last);
  }
}

// Copies rows that start next to each other, in squares of 4 by 4 that overlap at the far edges. It finishes a cache
// line of each row of y before it goes on along the rows, so that few lines are in use at a time.
template <class T>
void transpose_in_squares(Rows<T> rows, T* y, std::int64_t y_step) {
  constexpr std::int64_t line = 64 / sizeof(T);
  const hn::CappedTag<T, 4> d;
  const std::int64_t step = rows.step;
  for (std::int64_t start = 0; start < rows.length; start += line) {
    for (std::int64_t r = 0; r < rows.count; r += 4) {
      const std::int64_t row = std::min(r, rows.count - 4);
      for (std::int64_t i = start; i < std::min(start + line, rows.length); i += 4) {
        const std::int64_t column = std::min(i, rows.length - 4);
        const T* const x = rows.first + row + column * step;
        T square[16];
        hn::StoreInterleaved4(hn::LoadU(d, x), hn::LoadU(d, x + step), hn::LoadU(d, x + 2 * step),
                              hn::LoadU(d, x + 3 * step), d, square);
        for (std::int64_t k = 0; k < 4; ++k)
          hn::StoreU(hn::LoadU(d, square + 4 * k), d, y + (row + k) * y_step + column);
      }
    }
  }
}

template <class T>
void copy(Rows<T> rows, T* y, std::int64_t y_step) {
  if (rows.length == 0) return;
  if (rows.step == 1) return copy_in_vectors<false>(hn::ScalableTag<T>(), rows, y, y_step);
  if (rows.step == 0) return copy_in_vectors<true>(hn::ScalableTag<T>(), rows, y, y_step);
  if constexpr (lanes<T> >= 4) {
    if (rows.row_step == 1 && rows.count >= 4 && rows.length >= 4) return transpose_in_squares(rows, y, y_step);
  }
  for (std::int64_t r = 0; r < rows.count; ++r) {
    const T* x = rows.first + r * rows.row_step;
    for (std::int64_t i = 0; i < rows.length; ++i) y[r * y_step + i] = x[i * rows.step];
  }
}

template <Fold fold, class V>
HWY_INLINE V combine(V a, V b) {
  return fold == Fold::Sum ? a + b : fold == Fold::Max ? maximum(a, b) : minimum(a, b);
}

// Folds the lanes of a vector into one by halving it.
template <Fold fold, class D>
HWY_INLINE hn::TFromD<D> fold_lanes(D /*d*/, hn::Vec<D> v) {
  if constexpr (hn::MaxLanes(D()) == 1) {
    return hn::GetLane(v);
  } else {
    const hn::Half<D> half;  // the one-lane target has no UpperHalf, so these two are found through their arguments
    return fold_lanes<fold>(half, combine<fold>(LowerHalf(half, v), UpperHalf(half, v)));
  }
}

template <Fold fold, class D, class T>
void fold_each_in_vectors(D d, Rows<T> rows, T* y) {
  constexpr std::int64_t width = hn::MaxLanes(D());
  if constexpr (width > 1) {
    if (rows.length < width) return fold_each_in_vectors<fold>(hn::Half<D>(), rows, y);
  }
  // The last vector ends with the row. Its first lanes were in the vector before, and must not count twice.
  const std::int64_t last = rows.length - width;
  const auto repeated = hn::FirstN(d, (width - rows.length % width) % width);
  const auto identity = hn::Set(d, identity_of<T>(fold));
  for (std::int64_t r = 0; r < rows.count; ++r) {
    const T* x = rows.first + r * rows.row_step;
    auto folded = hn::IfThenElse(repeated, identity, hn::LoadU(d, x + last));
    for (std::int64_t i = 0; i < last; i += width) folded = combine<fold>(folded, hn::LoadU(d, x + i));
    y[r] = fold_lanes<fold>(d, folded);
  }
}

template <class T>
void fold_each(Fold fold, Rows<T> rows, T* y) {
  const hn::ScalableTag<T> d;
  if (fold == Fold::Sum) return fold_each_in_vectors<Fold::Sum>(d, rows, y);
  if (fold == Fold::Max) return fold_each_in_vectors<Fold::Max>(d, rows, y);
  fold_each_in_vectors<Fold::Min>(d, rows, y);
}

template <Fold fold, class T>
void fold_columns(Rows<T> rows, T* y, std::int64_t y_step) {
  for (std::int64_t r = 0; r < rows.count; ++r, y += y_step) {
    const T* x = rows.first + r * rows.row_step;
    for_each_vector<T>(rows.length, [=](auto d, std::int64_t i) HWY_ATTR {
      hn::StoreU(combine<fold>(hn::LoadU(d, y + i), hn::LoadU(d, x + i)), d, y + i);
    });
  }
}

template <class T>
void fold_into(Fold fold, Rows<T> rows, T* y, std::int64_t y_step) {
  if (fold == Fold::Sum) return fold_columns<Fold::Sum>(rows, y, y_step);
  if (fold == Fold::Max) return fold_columns<Fold::Max>(rows, y, y_step);
  fold_columns<Fold::Min>(rows, y, y_step);
}

template <class T>
constexpr RowLoops<T> loops_of = {copy<T>, fold_each<T>, fold_into<T>};

}  // namespace
}  // namespace voxgrad::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

VOXGRAD_EXPORT_LOOPS(RowLoops, row_loops)
