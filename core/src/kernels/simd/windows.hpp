#pragma once
#include <cstdint>
#include <span>
#include <type_traits>

#include "for_floats.hpp"

namespace voxgrad::kernels::simd {

/// A whole number as wide as a `T`, so that one mask selects lanes of both. A float32 winner may wrap around: it only
/// has to tell the voxels of one window apart.
template <class T>
using Winner = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;

template <class T>
struct VoxelTap {
  std::int64_t voxel = 0;
  T weight = 1;
};

/// The taps along W as a rectangle: tap t of output w is at [t * width + w]. A shorter list is filled up by repeating
/// its last column with a weight of 0.
template <class T>
struct TapTable {
  Winner<T> inputs = 0;  ///< the length of a row that is read
  std::int64_t taps = 0;
  const Winner<T>* columns = nullptr;
  const T* weights = nullptr;
  /// For the vector of outputs that starts at w: the first of two vectors of the row that hold all that tap t reads, or
  /// -1 if there are no such two. The vectors are the widest that fit the outputs.
  const Winner<T>* lows = nullptr;
};

/// One row of output voxels, each of `channels` elements. The window of output w is every sum of one of `rows` and
/// one of `columns[w]`.
template <class T>
struct WindowRow {
  using Taps = std::span<const VoxelTap<T>>;
  Taps rows = {};
  std::span<const Taps> columns = {};
  TapTable<T> table = {};  ///< `columns` again, for when there is one channel and so lanes must be voxels
  std::int64_t channels = 0;
};

template <class T>
struct WindowLoops {
  std::int64_t lanes;
  /// y = the weighted sum of the rows of x, each of `width` voxels, which lie `pitch` apart in x.
  void (*blend_rows)(const WindowRow<T>& row, const T* x, std::int64_t width, std::int64_t pitch, T* y);
  /// y[w] = the weighted sum over columns[w] of x, which is one row.
  void (*blend_columns)(const WindowRow<T>& row, const T* x, T* y);
  /// y = the largest of the rows of x.
  void (*largest_of_rows)(const WindowRow<T>& row, const T* x, std::int64_t length, T* y);
  /// `winners` gets the voxel that each maximum came from, and may be null.
  void (*maxima)(const WindowRow<T>& row, const T* x, T* y, Winner<T>* winners);
  /// Over transposed windows: dx[w] sums the dy whose winner is voxel `first` + w.
  void (*maxima_grad)(const WindowRow<T>& row, const T* dy, const Winner<T>* winners, std::int64_t first, T* dx);
};

ForFloats<WindowLoops> window_loops();

}  // namespace voxgrad::kernels::simd
