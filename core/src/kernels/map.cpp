#include "kernels/map.hpp"

#include <algorithm>

#include "kernels/deferred.hpp"
#include "kernels/dispatch.hpp"
#include "layout.hpp"
#include "reader.hpp"
#include "runs.hpp"
#include "simd/formulas.hpp"
#include "storage/tensor_impl.hpp"
#include "writer.hpp"

namespace voxgrad::kernels {
namespace {

bool is_comparison(Formula formula) {
  using enum Formula;
  return formula == Equal || formula == NotEqual || formula == Less || formula == LessEqual;
}

Shape broadcast_shape(std::initializer_list<Term> inputs) {
  Shape shape;
  for (const Term& input : inputs) {
    const Shape& own = input.tensor.shape();
    if (own.size() > shape.size()) shape.insert(shape.begin(), own.size() - shape.size(), 1);
    std::transform(own.rbegin(), own.rend(), shape.rbegin(), shape.rbegin(),
                   [](std::int64_t size, std::int64_t so_far) { return size == 1 ? so_far : size; });
  }
  return shape;
}

// How many elements a tensor holds, if those that broadcasting repeats count once.
std::int64_t distinct_elements(const Tensor& x) {
  std::int64_t count = 1;
  for (std::size_t axis = 0; axis < x.shape().size(); ++axis) count *= x.strides()[axis] == 0 ? 1 : x.shape()[axis];
  return count;
}

template <class T>
void map_blocks(Formula formula, const std::vector<Walk>& walks, const Tensor& y) {
  const simd::FormulaLoop<T> loop = std::get<simd::FormulaLoop<T>>(simd::formula_loops());
  const Result result(y, walks);
  const std::int64_t elements = y.numel();

  const std::int64_t per_task = task_size(elements);
  const auto is_copied = [&](const Walk& walk) { return !walk.is_steady() && !walk.is_in_place(dtype_of<T>()); };
  const std::int64_t per_block = std::ranges::any_of(walks, is_copied) ? elements_per_block : per_task;
  parallel_for(divide_up(elements, per_task), [&](std::int64_t task) {
    std::vector<Reader<T>> readers(walks.begin(), walks.end());
    Writer<T> writer(result);
    const std::int64_t end = std::min(elements, (task + 1) * per_task);
    for (std::int64_t begin = task * per_task, count = 0; begin < end; begin += count) {
      count = std::min(per_block, end - begin);
      for (const Walk& walk : walks) {
        if (walk.is_steady()) count = std::min(count, walk.axes[0].size - begin % walk.axes[0].size);
      }
      if (count > elements_per_block) count -= count % simd::max_lanes;  // or the whole block would be copied
      simd::FormulaBlock<T> block = {.count = simd::round_up_to_vectors(count)};
      for (std::size_t k = 0; k < readers.size(); ++k) {
        block.is_constant[k] = walks[k].is_steady();
        block.inputs[k] =
            readers[k].read_vectors(begin, block.is_constant[k] ? std::min(count, simd::max_lanes) : count);
      }
      writer.write(begin, count, block.count, [&](T* values) {
        block.y = values;
        loop(formula, block);
      });
    }
  });
}

}  // namespace

Tensor map(Formula formula, DType dtype, std::initializer_list<Term> inputs, const Tensor& into) {
  const Shape shape = broadcast_shape(inputs);
  std::vector<Tensor> views;
  views.reserve(inputs.size());
  for (const Term& input : inputs) views.push_back(broadcast_view("map", input.tensor, shape));
  const Shape order = memory_order(into.defined() ? into : *std::ranges::max_element(views, {}, distinct_elements));
  // Read block by block in another order, a channels-last input would be gone through once for each channel.
  for (Tensor& view : views) {
    const bool is_channels_last = view.dim() > 2 && view.size(1) > 1 && is_dense(view, channels_last_order(view.dim()));
    if (is_channels_last && order.back() != 1) view = dense_in(view, order, view.dtype());
  }
  Tensor y = into.defined() ? into : empty_in_order(shape, order, is_comparison(formula) ? DType::Bool : dtype);

  std::vector<Walk> walks;
  walks.reserve(views.size());
  for (const Tensor& view : views) walks.emplace_back(view, order);
  with_float_type(dtype, [&]<class T>() { map_blocks<T>(formula, walks, y); });
  return y;
}

Tensor map(Formula formula, std::initializer_list<Term> inputs) {
  const Tensor& x = inputs.begin()->tensor;
  const Tensor done = formula == Formula::LeakyRelu ? already_rectified(x) : Tensor();
  return done.defined() ? done : map(formula, x.dtype(), inputs);
}

Tensor take_over(const Tensor& dy, const Tensor& x, const Shape& order) {
  const bool fits = dy.dtype() == x.dtype() && dy.shape() == x.shape() && is_dense(dy, order);
  return fits && TensorImpl::is_sole_owner(dy) ? dy : Tensor();
}

}  // namespace voxgrad::kernels
