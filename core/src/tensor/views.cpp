// Views share their base's storage and differ only in offset, shape and strides. A view's gradient goes back by
// undoing the view.
#include <algorithm>
#include <voxgrad/tensor.hpp>

#include "checks.hpp"
#include "hook_ops.hpp"
#include "kernels/copy.hpp"
#include "layout.hpp"
#include "observer.hpp"
#include "op_descriptor.hpp"
#include "tensor/parameter_views.hpp"

namespace voxgrad {
namespace {

constexpr OpDescriptor permute_op = {"permute", Batch::Permute, Window::Permute};
constexpr OpDescriptor slice_op = {"slice", Batch::AlongAxes, Window::Slice, LinearIn::All};
constexpr OpDescriptor unsqueeze_op = {"unsqueeze", Batch::Reshape, Window::Voxel, LinearIn::All};
constexpr OpDescriptor squeeze_op = {"squeeze", Batch::Reshape, Window::Voxel, LinearIn::All};
constexpr OpDescriptor expand_op = {"expand", Batch::Elementwise};
constexpr OpDescriptor slice_grad_op = {"slice_grad"};
constexpr OpDescriptor sum_to_op = {"sum_to"};

/// Adds or drops axes of size 1, which moves nothing.
Tensor with_unit_axes(const OpDescriptor& op, const Tensor& x, std::int64_t axis, const Shape& shape,
                      const Shape& strides) {
  const Tensor y = record(op, {x}, as_strided(x, shape, strides), {.settings = {{"axis", axis, false}}},
                          [before = x.shape()](Backward& back) { back.give(0, back.dy().reshape(before)); });
  return linked_to(x, y, [=, &op](const Tensor& base) { return with_unit_axes(op, base, axis, shape, strides); });
}

/// The gradient of a slice: zeros of the shape `whole`, with dy in the slice's place.
Tensor unslice(const Tensor& dy, const Shape& whole, const Shape& order, std::int64_t axis, std::int64_t start,
               std::int64_t end, std::int64_t step) {
  const Tensor dx = empty_in_order(whole, order, dy.dtype()).fill_(0);
  kernels::copy(dx.slice(axis, start, end, step), dy);
  return record(slice_grad_op, {dy}, dx, {},
                [=](Backward& back) { back.give(0, back.dy().slice(axis, start, end, step)); });
}

}  // namespace

Tensor Tensor::permute(const Shape& axes) const {
  const auto refuse = [&] {
    fail("permute: expected each axis of {} once, but got {}", to_string(shape()), to_string(axes));
  };
  if (std::ssize(axes) != dim()) refuse();
  Shape sizes(dim());
  Shape steps(dim());
  Shape order(dim());
  Shape inverse(dim(), -1);
  for (std::int64_t i = 0; i < dim(); ++i) {
    const std::int64_t axis = order[i] = checked_axis("permute", axes[i], dim());
    if (inverse[axis] != -1) refuse();
    inverse[axis] = i;
    sizes[i] = shape()[axis];
    steps[i] = strides()[axis];
  }
  const Tensor y = record(permute_op, {*this}, as_strided(*this, sizes, steps), {.settings = {{"axes", order}}},
                          [inverse](Backward& back) { back.give(0, back.dy().permute(inverse)); });
  return linked_to(*this, y, [axes](const Tensor& base) { return base.permute(axes); });
}

Tensor Tensor::transpose(std::int64_t axis0, std::int64_t axis1) const {
  Shape axes = logical_order(dim());
  std::swap(axes[checked_axis("transpose", axis0, dim())], axes[checked_axis("transpose", axis1, dim())]);
  return permute(axes);
}

Tensor Tensor::slice(std::int64_t axis, std::int64_t start, std::int64_t end, std::int64_t step) const {
  axis = checked_axis("slice", axis, dim());
  if (step < 1) fail("slice: expected a step of 1 or more, but got {}", step);
  OpSettings settings = {{"axis", axis}, {"start", start, false}, {"end", end, false}, {"step", step, false}};
  const std::int64_t length = shape()[axis];
  start = std::clamp<std::int64_t>(start < 0 ? start + length : start, 0, length);
  end = std::clamp<std::int64_t>(end < 0 ? end + length : end, start, length);
  step = std::min(step, length + 1);

  Shape sizes = shape();
  Shape steps = strides();
  sizes[axis] = (end - start + step - 1) / step;
  steps[axis] *= step;
  settings.push_back({"range", fmt::format("{}:{}:{}", start, end, step)});  // counted from the front, and clamped
  const Tensor y =
      record(slice_op, {*this}, as_strided(*this, sizes, steps, start * strides()[axis]),
             {.settings = std::move(settings)}, [=, whole = shape(), order = memory_order(*this)](Backward& back) {
               back.give(0, unslice(back.dy(), whole, order, axis, start, end, step));
             });
  return linked_to(*this, y, [=](const Tensor& base) { return base.slice(axis, start, end, step); });
}

Tensor Tensor::select(std::int64_t axis, std::int64_t index) const {
  const std::int64_t length = shape()[checked_axis("select", axis, dim())];
  if (index < -length || index >= length) {
    fail("select: index {} is not on axis {} of {}", index, axis, to_string(shape()));
  }
  const std::int64_t start = index < 0 ? index + length : index;
  return slice(axis, start, start + 1).squeeze(axis);
}

Tensor Tensor::unsqueeze(std::int64_t axis) const {
  axis = checked_axis("unsqueeze", axis, dim() + 1);
  Shape sizes = shape();
  Shape steps = strides();
  steps.insert(steps.begin() + axis, axis < dim() ? sizes[axis] * steps[axis] : 1);
  sizes.insert(sizes.begin() + axis, 1);
  return with_unit_axes(unsqueeze_op, *this, axis, sizes, steps);
}

Tensor Tensor::squeeze(std::int64_t axis) const {
  axis = checked_axis("squeeze", axis, dim());
  Shape sizes = shape();
  Shape steps = strides();
  if (deciding_size("squeeze", *this, axis) == 1) {
    sizes.erase(sizes.begin() + axis);
    steps.erase(steps.begin() + axis);
  }
  return with_unit_axes(squeeze_op, *this, axis, sizes, steps);
}

Tensor Tensor::expand(const Shape& shape) const {
  Shape sizes = shape;
  for (std::int64_t back = 1; back <= std::min<std::int64_t>(dim(), std::ssize(sizes)); ++back) {
    if (sizes.end()[-back] == -1) sizes.end()[-back] = size(-back);
  }
  const Tensor y = record(expand_op, {*this}, broadcast_view("expand", *this, sizes), {},
                          [before = this->shape()](Backward& back) { back.give(0, sum_to(back.dy(), before)); });
  return linked_to(*this, y, [sizes](const Tensor& base) { return base.expand(sizes); });
}

Tensor sum_to(const Tensor& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  return record(sum_to_op, {x}, kernels::sum_to(x, shape), {},
                [before = x.shape()](Backward& back) { back.give(0, back.dy().expand(before)); });
}

}  // namespace voxgrad
