// A reduction is a series of stages, each of which shortens the middle axis of (outer, size, inner). A long axis is
// folded in pieces, which the next stage folds in turn. That gives threads their tasks, keeps every float sum short
// and so accurate, and depends on the shape alone.
#include "kernels/reduce.hpp"

#include <cmath>

#include "kernels/axis_split.hpp"
#include "kernels/copy.hpp"
#include "kernels/dispatch.hpp"
#include "layout.hpp"
#include "precision.hpp"
#include "reader.hpp"
#include "runs.hpp"
#include "simd/rows.hpp"

namespace voxgrad::kernels {
namespace {

// The most terms that one lane adds up in one stage.
constexpr std::int64_t terms_per_lane = 128;
// Rows that are shorter than this are set side by side, so that enough independent vectors are in flight.
constexpr std::int64_t wide_row = 128;

// Calls `body(reader, i)` for each i in [0, count), with a task for each run of items of `elements` elements.
template <class T, class Body>
void for_each_item(const Walk& walk, std::int64_t count, std::int64_t elements, const Body& body) {
  const std::int64_t items_per_task = divide_up(task_size(count * elements), elements);
  parallel_for(divide_up(count, items_per_task), [&](std::int64_t task) {
    Reader<T> reader(walk);
    const std::int64_t end = std::min(count, (task + 1) * items_per_task);
    for (std::int64_t i = task * items_per_task; i < end; ++i) body(reader, i);
  });
}

// (outer, size, 1) -> (outer, pieces, 1)
template <class T>
Tensor fold_rows(Fold fold, const Walk& x, const AxisSplit& split) {
  const auto fold_each = std::get<simd::RowLoops<T>>(simd::row_loops()).fold_each;
  const std::int64_t length = std::min(split.size, elements_per_block);
  const std::int64_t pieces = divide_up(split.size, length);
  const std::int64_t rows_per_block = elements_per_block / length;
  Tensor result = empty({split.outer, pieces, 1}, dtype_of<T>());
  T* const y = elements_to_write<T>(result);

  const std::int64_t blocks = divide_up(split.outer * pieces, rows_per_block);
  for_each_item<T>(x, blocks, elements_per_block, [&](Reader<T>& reader, std::int64_t block) {
    const std::int64_t first = block * rows_per_block;
    const std::int64_t rows = std::min(rows_per_block, split.outer * pieces - first);
    const std::int64_t start = first % pieces * length;
    const std::int64_t count = std::min(length, split.size - start);
    fold_each(fold, {reader.read(first / pieces * split.size + start, rows * count), rows, count, count}, y + first);
  });
  return result;
}

// (outer, size, inner) -> (outer, pieces, inner)
template <class T>
Tensor fold_columns(Fold fold, const Walk& x, const AxisSplit& split) {
  const auto fold_into = std::get<simd::RowLoops<T>>(simd::row_loops()).fold_into;
  const std::int64_t inner = split.inner;
  const std::int64_t width = std::min(inner, elements_per_block);  // of a strip of columns
  const std::int64_t strips = divide_up(inner, width);
  const std::int64_t abreast = std::min(split.size, divide_up(wide_row, inner));
  const std::int64_t piece_size = std::min(split.size, terms_per_lane * abreast);
  const std::int64_t pieces = divide_up(split.size, piece_size);
  Tensor result = empty({split.outer, pieces, inner}, dtype_of<T>());
  T* const y = elements_to_write<T>(result);

  for_each_item<T>(x, split.outer * pieces * strips, piece_size * width, [&](Reader<T>& reader, std::int64_t item) {
    const std::int64_t column = item % strips * width;
    const std::int64_t columns = std::min(width, inner - column);
    const std::int64_t start = item / strips % pieces * piece_size;
    const std::int64_t rows = std::min(piece_size, split.size - start);
    const std::int64_t begin = (item / strips / pieces * split.size + start) * inner + column;

    const std::int64_t length = abreast * columns;
    alignas(64) std::array<T, elements_per_block> wide;
    std::fill_n(wide.data(), length, identity_of<T>(fold));
    const std::int64_t rows_per_read = abreast * (elements_per_block / (abreast * width));
    for (std::int64_t row = 0; row < rows; row += rows_per_read) {
      const std::int64_t count = std::min(rows_per_read, rows - row) * columns;
      const T* block = reader.read(begin + row * inner, count);
      fold_into(fold, {block, count / length, length, length}, wide.data(), 0);
      fold_into(fold, {block + count / length * length, 1, count % length}, wide.data(), 0);
    }
    fold_into(fold, {wide.data() + columns, abreast - 1, columns, columns}, wide.data(), 0);
    std::copy_n(wide.data(), columns, y + item / strips * inner + column);
  });
  return result;
}

template <class T>
Tensor fold_middle(Fold fold, Tensor x, Shape order, AxisSplit split) {
  do {
    const Walk walk(x, order);
    x = split.inner == 1 ? fold_rows<T>(fold, walk, split) : fold_columns<T>(fold, walk, split);
    order = logical_order(3);
    split.size = x.size(1);
  } while (split.size > 1);
  return x;
}

struct Stage {
  AxisSplit split;
  Shape left;  // the shape after it
};

// Folded axes that are neighbours in memory go together. The largest such group goes first, so that little is left to
// be written and read again.
Stage largest_stage(const Shape& from, const Shape& order, const Shape& to) {
  Stage largest;
  for (auto axis = order.begin(); axis != order.end(); ++axis) {
    if (from[*axis] == to[*axis]) continue;
    Stage stage = {split_at(from, order, *axis), from};
    stage.left[*axis] = 1;
    for (auto next = axis + 1; next != order.end() && to[*next] == 1; ++next) {
      stage.split.size *= from[*next];
      stage.split.inner /= from[*next];
      stage.left[*next] = 1;
    }
    if (stage.split.size > largest.split.size) largest = stage;
  }
  return largest;
}

// The place of the first extreme among `size` values that lie `step` apart.
template <class T>
std::int32_t first_extreme(const T* x, std::int64_t size, std::int64_t step, double sign) {
  double best = sign * x[0];
  std::int32_t place = 0;
  for (std::int32_t i = 1; i < size && !std::isnan(best); ++i) {
    const double value = sign * x[i * step];
    const bool wins = !(value <= best);
    place += static_cast<std::int32_t>(wins) * (i - place);  // a branch here would be unpredictable
    best = std::max(value, best);
  }
  return place;
}

}  // namespace

Tensor reduce(Fold fold, const Tensor& x, const Shape& shape) {
  const DType dtype = is_floating_point(x.dtype()) ? working_dtype(x.dtype()) : DType::Float64;
  const Shape order = memory_order(x);
  if (x.numel() == 0) return tensor_of(std::vector(count_elements(shape), identity_of<double>(fold)), shape, dtype);
  Tensor y = empty_in_order(shape, order, dtype);

  Tensor folded = x;
  while (folded.shape() != shape) {
    const Stage stage = largest_stage(folded.shape(), order, shape);
    folded = with_float_type(dtype, [&]<class T>() { return fold_middle<T>(fold, folded, order, stage.split); });
    folded = as_strided(folded, stage.left, dense_strides(stage.left, order));
  }
  copy(y, folded);
  return y;
}

Tensor find_extreme(Fold fold, const Tensor& x, std::int64_t axis) {
  const Shape order = memory_order(x);
  Shape shape = x.shape();
  shape[axis] = 1;
  Tensor places = empty_in_order(shape, order, DType::Int32);
  const Tensor dense = dense_in(x, order, x.dtype());
  const AxisSplit split = split_at(x.shape(), order, axis);
  const std::int64_t count = places.numel();
  const std::int64_t per_task = divide_up(elements_per_task, split.size);
  const double sign = fold == Fold::Max ? 1 : -1;
  auto* const y = elements_to_write<std::int32_t>(places);

  with_any_type(x.dtype(), [&]<class T>() {
    const T* const values = elements_of<T>(dense);
    parallel_for(divide_up(count, per_task), [&](std::int64_t task) {
      std::int64_t outer = task * per_task / split.inner;
      std::int64_t inner = task * per_task % split.inner;
      for (std::int64_t i = task * per_task; i < std::min(count, (task + 1) * per_task); ++i) {
        y[i] = first_extreme(values + outer * split.size * split.inner + inner, split.size, split.inner, sign);
        if (++inner == split.inner) {
          inner = 0;
          ++outer;
        }
      }
    });
  });
  return places;
}

}  // namespace voxgrad::kernels
