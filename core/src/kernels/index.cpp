#include "kernels/index.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "kernels/copy.hpp"
#include "kernels/dispatch.hpp"
#include "kernels/runs.hpp"
#include "layout.hpp"

namespace voxgrad::kernels {
namespace {

// The first element of each line along `axis`, for the lines that a tensor of this shape has.
Tensor line_starts(const Tensor& x, Shape shape, std::int64_t axis) {
  shape[axis] = 1;
  return as_strided(x, std::move(shape), x.strides());
}

// Whether a run of (y, index, x) is worth a loop in vectors, since it has one index, as in `index_select`.
bool is_whole_row(const Runs<3>::Offsets& step, std::int64_t length) {
  return length >= 16 && step[0] == 1 && step[1] == 0 && step[2] == 1;
}

// A value's rank as a whole number, and its place in its line. Equal values keep their order.
using Ranked = std::pair<std::uint64_t, std::int32_t>;

// Whole numbers that are ordered as the doubles are, with NaN above all others.
std::uint64_t rank_of(double value) {
  constexpr std::uint64_t middle = std::uint64_t{1} << 63;
  const auto size = std::bit_cast<std::uint64_t>(std::abs(value));
  return std::isnan(value) ? ~std::uint64_t{0} : value < 0 ? middle - size : middle + size;
}

// A stable sort by one byte after another, from the lowest. It skips the bytes in which all ranks agree, as do three
// of a float32's. It has no comparisons, whose outcomes the processor could not predict.
void radix_sort(std::vector<Ranked>& items, std::vector<Ranked>& spare) {
  std::uint64_t differing = 0;
  for (const Ranked& item : items) differing |= item.first ^ items[0].first;
  spare.resize(items.size());
  for (int shift = 0; shift < 64; shift += 8) {
    if ((differing >> shift & 255) == 0) continue;
    std::array<std::uint32_t, 256> starts = {};
    for (const Ranked& item : items) ++starts[item.first >> shift & 255];
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0U);
    for (const Ranked& item : items) spare[starts[item.first >> shift & 255]++] = item;
    items.swap(spare);
  }
}

}  // namespace

Tensor gather(const Tensor& x, std::int64_t axis, const Tensor& index) {
  Tensor y = empty_in_order(index.shape(), memory_order(x), x.dtype());
  const std::int64_t x_step = x.strides()[axis];
  const Runs<3> runs({y, index, broadcast_view("gather", line_starts(x, y.shape(), axis), y.shape())});
  const auto* const places = elements_of<std::int32_t>(index);
  with_float_type(x.dtype(), [&]<class T>() {
    const T* const from = elements_of<T>(x);
    T* const to = elements_to_write<T>(y);
    runs.for_each([&, step = runs.steps()](const Runs<3>::Offsets& at, std::int64_t length) {
      if (is_whole_row(step, length)) {
        const T* const row = from + at[2] + places[at[1]] * x_step;
        for (std::int64_t i = 0; i < length; ++i) to[at[0] + i] = row[i];
        return;
      }
      for (std::int64_t i = 0; i < length; ++i) {
        to[at[0] + i * step[0]] = from[at[2] + i * step[2] + places[at[1] + i * step[1]] * x_step];
      }
    });
  });
  return y;
}

// Each line belongs to one task, so threads never add to the same element.
void scatter_add(const Tensor& y, std::int64_t axis, const Tensor& index, const Tensor& source) {
  const Shape& shape = index.shape();
  const Runs<3> runs({line_starts(y, shape, axis), line_starts(index, shape, axis), line_starts(source, shape, axis)});
  const Runs<3>::Offsets along = {y.strides()[axis], index.strides()[axis], source.strides()[axis]};
  const auto* const places = elements_of<std::int32_t>(index);
  with_float_type(y.dtype(), [&]<class T>() {
    const T* const from = elements_of<T>(source);
    T* const to = elements_to_write<T>(y);
    runs.for_each([&, step = runs.steps()](const Runs<3>::Offsets& at, std::int64_t lines) {
      for (std::int64_t k = 0; k < shape[axis]; ++k) {
        if (is_whole_row(step, lines)) {
          T* const row = to + at[0] + places[at[1] + k * along[1]] * along[0];
          for (std::int64_t i = 0; i < lines; ++i) row[i] += from[at[2] + i + k * along[2]];
          continue;
        }
        for (std::int64_t i = 0; i < lines; ++i) {
          const std::int64_t place = places[at[1] + i * step[1] + k * along[1]];
          to[at[0] + i * step[0] + place * along[0]] += from[at[2] + i * step[2] + k * along[2]];
        }
      }
    });
  });
}

Tensor one_hot(const Tensor& labels, std::int64_t classes) {
  Shape shape = labels.shape();
  shape.push_back(classes);
  Tensor y = empty(shape, DType::Int32);
  const Tensor dense = dense_in(labels, logical_order(labels.dim()), DType::Int32);
  const auto* const from = elements_of<std::int32_t>(dense);
  auto* const to = elements_to_write<std::int32_t>(y);
  const Partition tasks = Partition::at_most(labels.numel(), task_size(y.numel()) / classes);
  parallel_for(tasks.parts, [&](std::int64_t task) {
    std::fill_n(to + tasks.begin(task) * classes, tasks.length(task) * classes, 0);
    for (std::int64_t i = tasks.begin(task), end = tasks.end(task); i < end; ++i) to[i * classes + from[i]] = 1;
  });
  return y;
}

void cumsum_in_place(const Tensor& x, std::int64_t axis) {
  const Runs<1> runs({line_starts(x, x.shape(), axis)});
  const std::int64_t size = x.size(axis);
  const std::int64_t along = x.strides()[axis];
  auto* const values = elements_to_write<double>(x);
  runs.for_each([&, step = runs.steps()[0]](const Runs<1>::Offsets& at, std::int64_t lines) {
    for (std::int64_t k = 1; k < size; ++k) {
      double* const row = values + at[0] + k * along;
      for (std::int64_t i = 0; i < lines; ++i) row[i * step] += row[i * step - along];
    }
  });
}

Tensor top_indices(const Tensor& x, std::int64_t axis, std::int64_t k, bool largest) {
  Shape shape = x.shape();
  shape[axis] = k;
  Tensor index = empty_in_order(shape, memory_order(x), DType::Int32);
  if (k == 0) return index;
  const Runs<2> runs({line_starts(index, shape, axis), line_starts(x, shape, axis)}, /*work=*/x.size(axis));
  const bool sorts_all = k >= 32 && k >= x.size(axis) / 16;
  const std::int64_t x_step = x.strides()[axis];
  const std::int64_t index_step = index.strides()[axis];
  const auto* const values = elements_of<double>(x);
  auto* const places = elements_to_write<std::int32_t>(index);
  runs.for_each([&, step = runs.steps()](const Runs<2>::Offsets& at, std::int64_t lines) {
    std::vector<Ranked> items(x.size(axis));
    std::vector<Ranked> spare;
    for (std::int64_t i = 0; i < lines; ++i) {
      for (std::int32_t j = 0; j < std::ssize(items); ++j) {
        const std::uint64_t rank = rank_of(values[at[1] + i * step[1] + j * x_step]);
        items[j] = {largest ? -rank : rank, j};  // no rank is 0
      }
      sorts_all ? radix_sort(items, spare) : std::partial_sort(items.begin(), items.begin() + k, items.end());
      for (std::int64_t j = 0; j < k; ++j) places[at[0] + i * step[0] + j * index_step] = items[j].second;
    }
  });
  return index;
}

}  // namespace voxgrad::kernels
