#include <voxgrad/indexing.hpp>

#include "checks.hpp"
#include "kernels/classes.hpp"
#include "kernels/index.hpp"
#include "op_descriptor.hpp"

namespace voxgrad {
namespace {

// Returns the index as Int32.
Tensor checked_index(std::string_view op, const Tensor& x, std::int64_t axis, const Tensor& index) {
  check_defined(op, "the index", index);
  if (is_floating_point(index.dtype()) || index.dtype() == DType::Bool) {
    fail("{}: the index must be whole numbers such as int32, but is {}", op, to_string(index.dtype()));
  }
  Tensor whole = index.to(DType::Int32);
  if (const auto stray = kernels::find_stray_label(whole, x.size(axis), {});
      stray || (x.size(axis) == 0 && whole.numel() > 0)) {
    fail("{}: index {} is not on axis {} of {}", op, stray.value_or(0), axis, to_string(x.shape()));
  }
  return whole;
}

// The part of `tensor` that the index covers, along every axis but `spared`.
Tensor covered_by(std::string_view op, const char* role, Tensor tensor, const Tensor& index, std::int64_t spared) {
  const Shape given = tensor.shape();
  for (std::int64_t axis = 0; axis < std::max(tensor.dim(), index.dim()); ++axis) {
    if (tensor.dim() != index.dim() || (axis != spared && index.size(axis) > given[axis])) {
      fail("{}: the index must have as many axes as {} {} and fit inside it, but is {}", op, role, to_string(given),
           to_string(index.shape()));
    }
    if (axis != spared && index.size(axis) < given[axis]) tensor = tensor.slice(axis, 0, index.size(axis));
  }
  return tensor;
}

RecordOptions saving(const Tensor& index, std::int64_t axis) {
  return {.saved = {index}, .settings = {{"axis", axis}}};
}

// dx adds each element of dy to the place that it was taken from.
Tensor pick(const Tensor& x, std::int64_t axis, const Tensor& index) {
  static constexpr OpDescriptor op = {"gather", Batch::AlongAxes, Window::AlongAxes};
  const OpScope scope(op);
  const Tensor y = kernels::gather(x.detach().to(working_dtype(x.dtype())), axis, index).to(x.dtype());
  return record(op, {x, index}, y, saving(index, axis), [axis, shape = x.shape()](Backward& back) {
    back.give(0, scatter_add(zeros({}, back.dy().dtype()).expand(shape), axis, back.saved(0), back.dy()));
  });
}

}  // namespace

Tensor gather(const Tensor& x, std::int64_t axis, const Tensor& index) {
  check_defined("gather", "input", x);
  axis = checked_axis("gather", axis, x.dim());
  const Tensor places = checked_index("gather", x, axis, index);
  return pick(covered_by("gather", "the input", x, places, axis), axis, places);
}

Tensor index_select(const Tensor& x, std::int64_t axis, const Tensor& index) {
  check_defined("index_select", "input", x);
  axis = checked_axis("index_select", axis, x.dim());
  const Tensor places = checked_index("index_select", x, axis, index);
  if (places.dim() > 1) fail("index_select: the index must have one axis, but is {}", to_string(index.shape()));
  Shape along_axis(x.dim(), 1);
  Shape shape = x.shape();
  along_axis[axis] = shape[axis] = places.numel();
  return pick(x, axis, places.reshape(along_axis).expand(shape));
}

// dx = dy;  dsource gathers from dy.
Tensor scatter_add(const Tensor& x, std::int64_t axis, const Tensor& index, const Tensor& source) {
  static constexpr OpDescriptor op = {"scatter_add", Batch::Unknown, Window::AlongAxes};
  const OpScope scope(op);
  check_defined(op, "input", x);
  (is_floating_point(x.dtype()) ? check_precision : check_dtype)("scatter_add", "the source, like the input,", source,
                                                                 x.dtype());
  axis = checked_axis(op, axis, x.dim());
  const Tensor places = checked_index(op, x, axis, index);
  covered_by(op, "the input", x.detach(), places, axis);
  const Tensor added = covered_by(op, "the source", source, places, /*spared=*/-1);

  const DType dtype = working_dtype(x.dtype());
  const Tensor sums = x.detach().to(dtype).clone();
  kernels::scatter_add(sums, axis, places, added.detach().to(dtype));
  RecordOptions kept = saving(places, axis);
  kept.settings.push_back({"index", places, false});
  return record(op, {x, added}, sums.to(summed_dtype(x.dtype())), kept, [axis](Backward& back) {
    back.give(0, back.dy());
    if (back.needs(1)) back.give(1, gather(back.dy(), axis, back.saved(0)));
  });
}

ValuesAndIndices topk(const Tensor& x, std::int64_t k, std::int64_t axis, bool largest) {
  static constexpr OpDescriptor op = {"topk"};
  check_defined(op, "input", x);
  axis = checked_axis("topk", axis, x.dim());
  if (k < 0 || k > x.size(axis) || x.size(axis) > INT32_MAX) {
    fail("topk: k must be from 0 to the size of axis {} of {}, which an int32 must hold, but is {}", axis,
         to_string(x.shape()), k);
  }
  const Tensor indices = record(op, {x}, kernels::top_indices(x.detach().to(DType::Float64), axis, k, largest),
                                {.settings = {{"k", k}, {"axis", axis}, {"largest", largest}}}, nullptr);
  return {pick(x, axis, indices), indices};
}

ValuesAndIndices sort(const Tensor& x, std::int64_t axis, bool descending) {
  check_defined("sort", "input", x);
  if (x.dim() > 0) return topk(x, x.size(checked_axis("sort", axis, x.dim())), axis, descending);
  const auto [values, indices] = sort(x.unsqueeze(0), axis);
  return {values.squeeze(0), indices.squeeze(0)};
}

}  // namespace voxgrad
