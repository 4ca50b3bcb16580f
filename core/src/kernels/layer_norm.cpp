#include "kernels/layer_norm.hpp"

#include <algorithm>

#include "kernels/copy.hpp"
#include "kernels/dispatch.hpp"
#include "layout.hpp"
#include "precision.hpp"
#include "reader.hpp"
#include "runs.hpp"
#include "simd/last_axis.hpp"

namespace voxgrad::kernels {
namespace {

// A task that sums the weights' gradients has a copy of them, which this many rows repay.
constexpr std::int64_t rows_to_repay_a_copy = 8;

// The rows of x in the order of its memory, cut into tasks.
struct NormRows {
  NormRows(const Tensor& x, std::int64_t fewest_in_a_task)
      : dtype(working_dtype(x.dtype())),
        order(memory_order(x)),
        length(x.size(-1)),
        tasks(
            Partition::at_most(length == 0 ? 0 : x.numel() / length,
                               std::max(fewest_in_a_task, task_size(x.numel()) / std::max<std::int64_t>(length, 1)))) {
    std::erase(order, x.dim() - 1);
    order.push_back(x.dim() - 1);
  }

  Tensor dense(const Tensor& x) const { return dense_in(x, order, dtype); }
  Tensor one_row(const Tensor& given, double otherwise) const {
    return given.defined() ? dense_in(given, {0}, dtype) : full({length}, otherwise, dtype);
  }

  // Calls `body(task, first_row, rows)` for a few rows at a time, which stay in L1 from one loop to the next.
  template <class Body>
  void for_each_block(const Body& body) const {
    parallel_for(tasks.parts, [&](std::int64_t task) {
      const std::int64_t most = divide_up(elements_per_block, length);
      for (std::int64_t row = tasks.begin(task); row < tasks.end(task); row += most) {
        body(task, row, simd::DenseRows{std::min(most, tasks.end(task) - row), length});
      }
    });
  }

  DType dtype;
  Shape order;
  std::int64_t length;
  Partition tasks;
};

}  // namespace

LayerNormOutput layer_norm_output(const Tensor& x, const Tensor& weight, const Tensor& bias, double eps) {
  const NormRows all(x, 1);
  Shape pairs = x.shape();
  pairs.back() = 2;
  LayerNormOutput output = {empty_in_order(x.shape(), all.order, all.dtype),
                            empty_in_order(pairs, all.order, all.dtype)};
  if (all.length == 0) output.statistics.fill_(0);
  const Tensor input = all.dense(x);
  const Tensor factors = all.one_row(weight, 1);
  const Tensor shifts = all.one_row(bias, 0);
  with_float_type(all.dtype, [&]<class T>() {
    const auto loops = std::get<simd::LastAxisLoops<T>>(simd::last_axis_loops());
    auto* const statistics = reinterpret_cast<simd::RowStatistics<T>*>(elements_to_write<T>(output.statistics));
    T* const y = elements_to_write<T>(output.y);
    all.for_each_block([&, from = elements_of<T>(input), w = elements_of<T>(factors), b = elements_of<T>(shifts)](
                           std::int64_t /*task*/, std::int64_t row, simd::DenseRows rows) {
      loops.measure(rows, from + row * rows.length, static_cast<T>(eps), statistics + row);
      loops.normalize(rows, from + row * rows.length, statistics + row, w, b, y + row * rows.length);
    });
  });
  return output;
}

LayerNormGrads layer_norm_grads(const Tensor& x, const Tensor& weight, const Tensor& statistics, const Tensor& dy,
                                LayerNormNeeds needs) {
  const NormRows all(x, needs.weights ? rows_to_repay_a_copy : 1);
  const Tensor input = all.dense(x);
  const Tensor pairs = all.dense(statistics);
  const Tensor upstream = all.dense(dy);
  const Tensor factors = all.one_row(weight, 1);
  const Tensor dx = needs.input ? empty_in_order(x.shape(), all.order, all.dtype) : Tensor();
  const std::int64_t pitch = simd::round_up_to_vectors(all.length);  // so that no two tasks share a cache line
  const Tensor copies = needs.weights ? zeros({all.tasks.parts, 2, pitch}, all.dtype) : Tensor();
  with_float_type(all.dtype, [&]<class T>() {
    const auto loops = std::get<simd::LastAxisLoops<T>>(simd::last_axis_loops());
    const auto* const found = reinterpret_cast<const simd::RowStatistics<T>*>(elements_of<T>(pairs));
    T* const to = needs.input ? elements_to_write<T>(dx) : nullptr;
    T* const sums = needs.weights ? elements_to_write<T>(copies) : nullptr;
    all.for_each_block([&, from = elements_of<T>(input), w = elements_of<T>(factors), given = elements_of<T>(upstream)](
                           std::int64_t task, std::int64_t row, simd::DenseRows rows) {
      const std::int64_t at = row * rows.length;
      if (needs.input) loops.norm_input_grad(rows, from + at, found + row, w, given + at, to + at);
      if (!needs.weights) return;
      loops.norm_weight_grads(rows, from + at, found + row, given + at, sums + 2 * task * pitch,
                              sums + (2 * task + 1) * pitch);
    });
  });
  if (!needs.weights) return {.dx = dx};
  const Tensor both = sum_to(copies, {2, pitch}).slice(1, 0, all.length);
  return {dx, both.select(0, 0), both.select(0, 1)};
}

}  // namespace voxgrad::kernels
