#include "reader.hpp"

#include <algorithm>

#include "kernels/dispatch.hpp"
#include "kernels/half.hpp"
#include "layout.hpp"
#include "simd/rows.hpp"

namespace voxgrad::kernels {
namespace {

std::int64_t offset_of(const Walk& walk, std::int64_t element) {
  std::int64_t offset = 0;
  for (const Walk::Axis& axis : walk.axes) {
    if (element < axis.size) return offset + element * axis.step;
    offset += element % axis.size * axis.step;
    element /= axis.size;
  }
  return offset;
}

// Copies `count` stretches of the innermost axis, one after another along the next axis, into y.
template <class T>
void copy_rows(const Walk& walk, std::int64_t offset, std::int64_t count, std::int64_t length, T* y) {
  const std::int64_t step = walk.axes[0].step;
  const std::int64_t row_step = walk.axes[1].step;
  if (walk.dtype == dtype_of<T>()) {
    const simd::Rows<T> rows = {static_cast<const T*>(walk.first) + offset, count, length, row_step, step};
    return std::get<simd::RowLoops<T>>(simd::row_loops()).copy(rows, y, length);
  }
  if constexpr (std::is_same_v<T, float>) {
    const auto* const bits = static_cast<const std::uint16_t*>(walk.first);
    if (is_half(walk.dtype)) return widen(walk.dtype, bits + offset, y, {length, count, row_step, length, step});
  }
  with_any_type(walk.dtype, [&]<class Stored>() {
    // Compilers vectorise the conversion of bytes, but not that of bools.
    using Source = std::conditional_t<std::is_same_v<Stored, bool>, std::uint8_t, Stored>;
    const Source* x = static_cast<const Source*>(walk.first) + offset;
    for (std::int64_t r = 0; r < count; ++r, x += row_step, y += length) {
      if (step == 0) std::fill_n(y, length, static_cast<T>(*x));
      for (std::int64_t i = 0; i < length && step != 0; ++i) y[i] = static_cast<T>(x[i * step]);
    }
  });
}

}  // namespace

Walk::Walk(const Tensor& tensor, const Shape& order)
    : first(with_any_type(tensor.dtype(), [&]<class T>() -> const void* { return elements_of<T>(tensor); })),
      dtype(tensor.dtype()) {
  for (std::int64_t place = std::ssize(order) - 1; place >= 0; --place) {
    const Axis next = {tensor.shape()[order[place]], tensor.strides()[order[place]]};
    if (next.size == 1) continue;
    if (!axes.empty() && next.step == axes.back().size * axes.back().step) {
      axes.back().size *= next.size;
    } else {
      axes.push_back(next);
    }
  }
  axes.resize(std::max<std::size_t>(axes.size(), 2));
}

template <class T>
const T* Reader<T>::read(std::int64_t begin, std::int64_t count) {
  const Walk::Axis& inner = walk_.axes[0];
  const bool in_place = walk_.dtype == dtype_of<T>() && inner.step == 1 && begin % inner.size + count <= inner.size;
  return in_place ? static_cast<const T*>(walk_.first) + offset_of(walk_, begin) : pack(begin, count);
}

template <class T>
const T* Reader<T>::read_vectors(std::int64_t begin, std::int64_t count) {
  return count % simd::max_lanes == 0 ? read(begin, count) : pack(begin, count);
}

template <class T>
const T* Reader<T>::pack(std::int64_t begin, std::int64_t count) {
  const Walk::Axis& inner = walk_.axes[0];
  const Walk::Axis& outer = walk_.axes[1];
  // A block that only repeats one element, or one row, may be just what the block before it was.
  const std::int64_t in_row = begin % inner.size;
  const bool repeats_element = inner.step == 0 && in_row + count <= inner.size;
  const bool repeats_row = outer.step == 0 && begin % (inner.size * outer.size) + count <= inner.size * outer.size;
  const Repetition repetition = {offset_of(walk_, begin), repeats_element ? -1 : in_row};
  if ((repeats_element || repeats_row) && repetition == repetition_ && count <= packed_) return scratch_.get();
  repetition_ = repeats_element || repeats_row ? std::optional(repetition) : std::nullopt;

  const std::int64_t padded = simd::round_up_to_vectors(count);
  if (padded > capacity_) {
    scratch_ = allocate_scratch<T>(padded);
    capacity_ = padded;
  }
  for (std::int64_t done = 0; done < count;) {
    // Part of one row, or else whole rows up to the end of the next axis.
    const std::int64_t element = begin + done;
    const std::int64_t length = std::min(inner.size - element % inner.size, count - done);
    const std::int64_t rows_left = outer.size - element / inner.size % outer.size;
    const std::int64_t rows = length < inner.size ? 1 : std::min(rows_left, (count - done) / length);
    copy_rows(walk_, offset_of(walk_, element), rows, length, scratch_.get() + done);
    done += rows * length;
  }
  std::fill(scratch_.get() + count, scratch_.get() + padded, T(0));
  packed_ = count;
  return scratch_.get();
}

template class Reader<float>;
template class Reader<double>;

}  // namespace voxgrad::kernels
