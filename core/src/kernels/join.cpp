#include "kernels/join.hpp"

#include "kernels/axis_split.hpp"
#include "kernels/copy.hpp"
#include "kernels/dispatch.hpp"
#include "layout.hpp"
#include "reader.hpp"
#include "runs.hpp"
#include "simd/rows.hpp"
#include "writer.hpp"

namespace voxgrad::kernels {
namespace {

// Channels-last parts alternate within each voxel. Filling a block from all of them before going on writes each
// cache line of y once, and not once for each part.
template <class T>
void interleave(const std::vector<Tensor>& parts, std::int64_t axis, const Shape& order, const Tensor& y) {
  const auto copy_rows = std::get<simd::RowLoops<T>>(simd::row_loops()).copy;
  const AxisSplit split = split_at(y.shape(), order, axis);
  const std::int64_t row_length = split.size * split.inner;
  const std::int64_t rows_per_block = divide_up(elements_per_block, row_length);
  const std::int64_t rows_per_task = divide_up(task_size(y.numel()), row_length);
  std::vector<Walk> walks;
  std::vector<std::int64_t> lengths;
  for (const Tensor& part : parts) {
    if (part.numel() == 0) continue;
    walks.emplace_back(part, order);
    lengths.push_back(part.size(axis) * split.inner);
  }
  const Result result(y);

  parallel_for(divide_up(split.outer, rows_per_task), [&](std::int64_t task) {
    std::vector<Reader<T>> readers(walks.begin(), walks.end());
    Writer<T> writer(result);
    const std::int64_t end = std::min(split.outer, (task + 1) * rows_per_task);
    for (std::int64_t row = task * rows_per_task; row < end; row += rows_per_block) {
      const std::int64_t rows = std::min(rows_per_block, end - row);
      writer.write(row * row_length, rows * row_length, [&](T* next) {
        for (std::size_t k = 0; k < readers.size(); next += lengths[k++]) {
          const T* block = readers[k].read(row * lengths[k], rows * lengths[k]);
          copy_rows({block, rows, lengths[k], lengths[k]}, next, row_length);
        }
      });
    }
  });
}

}  // namespace

Tensor join(const std::vector<Tensor>& parts, std::int64_t axis, const Shape& shape) {
  const Shape order =
      memory_order(*std::ranges::max_element(parts, {}, [](const Tensor& part) { return part.numel(); }));
  Tensor y = empty_in_order(shape, order, parts[0].dtype());
  if (y.numel() == 0) return y;

  const AxisSplit split = split_at(shape, order, axis);
  if (is_floating_point(y.dtype()) && !is_half(y.dtype()) && split.size * split.inner <= elements_per_block) {
    with_float_type(y.dtype(), [&]<class T>() { interleave<T>(parts, axis, order, y); });
    return y;
  }
  std::int64_t start = 0;
  for (const Tensor& part : parts) {
    copy(as_strided(y, part.shape(), y.strides(), start * y.strides()[axis]), part);
    start += part.size(axis);
  }
  return y;
}

}  // namespace voxgrad::kernels
