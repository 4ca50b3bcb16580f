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
HWY_INLINE void copy_in_vectors(D d, const Rows<T> rows, T* y, std::int64_t y_step) {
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

// A vector whose 16-byte blocks come from places `step` apart.
template <class D, class T>
HWY_INLINE hn::Vec<D> load_blocks(D d, const T* x, std::int64_t step) {
  constexpr std::int64_t blocks = hn::MaxLanes(D()) * sizeof(T) / 16;
  if constexpr (blocks == 1) {
    return hn::LoadU(d, x);
  } else {
    const hn::Half<D> half;
    return Combine(d, load_blocks(half, x + blocks / 2 * step, step), load_blocks(half, x, step));
  }
}

// Writes one vector of each of `side` rows of y, where `side` elements fill 16 bytes. The loads do the part of the
// transposition that crosses between the blocks of a vector, and shuffles within the blocks do the rest.
template <class D, class T>
HWY_INLINE void transpose_vectors(D d, const T* x, std::int64_t step, T* y, std::int64_t y_step) {
  constexpr int side = 16 / sizeof(T);
  hn::Vec<D> v[side];
  for (int k = 0; k < side; ++k) v[k] = load_blocks(d, x + k * step, side * step);
  for (int round = 1; round < side; round *= 2) {
    hn::Vec<D> mixed[side];
    for (int k = 0; k < side / 2; ++k) {
      mixed[2 * k] = InterleaveLower(d, v[k], v[k + side / 2]);
      mixed[2 * k + 1] = InterleaveUpper(d, v[k], v[k + side / 2]);
    }
    for (int k = 0; k < side; ++k) v[k] = mixed[k];
  }
  for (int k = 0; k < side; ++k) hn::StoreU(v[k], d, y + k * y_step);
}

// Copies rows that start next to each other, in pieces that overlap at the far edges. It finishes a cache line of each
// row of y before it goes on along the rows, so that few lines are in use at a time.
template <class D, class T>
void transpose(D d, const Rows<T>& given, T* y, std::int64_t y_step) {
  constexpr std::int64_t side = 16 / sizeof(T);
  constexpr std::int64_t width = hn::MaxLanes(D());
  if constexpr (width > side) {
    if (given.length < width) return transpose(hn::Half<D>(), given, y, y_step);
  }
  const Rows<T> rows = given;  // a copy, which the stores cannot alias
  for (std::int64_t start = 0; start < rows.length; start += 4 * side) {
    for (std::int64_t r = 0; r < rows.count; r += side) {
      const std::int64_t row = std::min(r, rows.count - side);
      for (std::int64_t i = start; i < std::min(start + 4 * side, rows.length); i += width) {
        const std::int64_t column = std::min(i, rows.length - width);
        transpose_vectors(d, rows.first + row + column * rows.step, rows.step, y + row * y_step + column, y_step);
      }
    }
  }
}

template <class T>
void copy(const Rows<T>& rows, T* y, std::int64_t y_step) {
  if (rows.length == 0) return;
  if (rows.step == 1) return copy_in_vectors<false>(hn::ScalableTag<T>(), rows, y, y_step);
  if (rows.step == 0) return copy_in_vectors<true>(hn::ScalableTag<T>(), rows, y, y_step);
  if (rows.step == -1) {
    for (std::int64_t r = 0; r < rows.count; ++r) {
      const T* const x = rows.first + r * rows.row_step;
      for_each_vector<T>(rows.length, [=](auto d, std::int64_t i) HWY_ATTR {
        hn::StoreU(hn::Reverse(d, hn::LoadU(d, x - i + 1 - hn::Lanes(d))), d, y + r * y_step + i);
      });
    }
    return;
  }
  if constexpr (lanes < T >> 1) {
    if (rows.row_step == 1 && rows.count >= 4 && rows.length >= 4)
      return transpose(hn::ScalableTag<T>(), rows, y, y_step);
  }
  for (std::int64_t r = 0; r < rows.count; ++r) {
    const T* x = rows.first + r * rows.row_step;
    for (std::int64_t i = 0; i < rows.length; ++i) y[r * y_step + i] = x[i * rows.step];
  }
}

// Only whole cache lines are streamed.
template <class T>
void stream(const T* x, std::int64_t length, T* y) {
  constexpr std::int64_t line = 64 / sizeof(T);
  const hn::ScalableTag<T> d;
  const std::int64_t first = std::min<std::int64_t>(-reinterpret_cast<std::uintptr_t>(y) % 64 / sizeof(T), length);
  const std::int64_t end = length - (length - first) % line;
  std::copy(x, x + first, y);
  for (std::int64_t i = first; i < end; i += lanes<T>) hn::Stream(hn::LoadU(d, x + i), d, y + i);
  std::copy(x + end, x + length, y + end);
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
void fold_each(Fold fold, const Rows<T>& rows, T* y) {
  const hn::ScalableTag<T> d;
  if (fold == Fold::Sum) return fold_each_in_vectors<Fold::Sum>(d, rows, y);
  if (fold == Fold::Max) return fold_each_in_vectors<Fold::Max>(d, rows, y);
  fold_each_in_vectors<Fold::Min>(d, rows, y);
}

template <Fold fold, class T>
HWY_INLINE void fold_columns(const Rows<T> rows, T* y, std::int64_t y_step) {
  const auto fold_piece = [=](std::int64_t r, std::int64_t first, std::int64_t length) HWY_ATTR {
    const T* const from = rows.first + r * rows.row_step + first;
    T* const to = y + r * y_step + first;
    for_each_vector<T>(length, [=](auto d, std::int64_t i) HWY_ATTR {
      hn::StoreU(combine<fold>(hn::LoadU(d, to + i), hn::LoadU(d, from + i)), d, to + i);
    });
  };
  if (rows.count == 1) {
    for_each_in_streams(rows.length, stream_piece, fastest_streams(),
                        [=](auto first, auto length) HWY_ATTR { fold_piece(0, first, length); });
  } else {
    for_each_in_streams(rows.count, 1, streams_of_a_sum,
                        [=](auto r, auto /*one*/) HWY_ATTR { fold_piece(r, 0, rows.length); });
  }
}

template <class T>
void fold_into(Fold fold, const Rows<T>& rows, T* y, std::int64_t y_step) {
  if (fold == Fold::Sum) return fold_columns<Fold::Sum>(rows, y, y_step);
  if (fold == Fold::Max) return fold_columns<Fold::Max>(rows, y, y_step);
  fold_columns<Fold::Min>(rows, y, y_step);
}

template <class T>
constexpr RowLoops<T> loops_of = {copy<T>, stream<T>, fold_each<T>, fold_into<T>};

}  // namespace
}  // namespace voxgrad::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

VOXGRAD_EXPORT_LOOPS(RowLoops, row_loops)
