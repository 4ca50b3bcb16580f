#include <numeric>
#include <voxgrad/rearrange.hpp>

#include "arguments/axes.hpp"
#include "deferral.hpp"
#include "kernels/copy.hpp"
#include "kernels/deferred.hpp"
#include "kernels/join.hpp"
#include "layout.hpp"
#include "observer.hpp"
#include "op_descriptor.hpp"

namespace voxgrad {
namespace {

// Returns the dtype that they are joined in: floats are promoted, and any others must agree.
DType check_parts(std::string_view op, const std::vector<Tensor>& tensors) {
  if (tensors.empty()) fail("{}: expected at least one tensor, but got none", op);
  check_defined(op, "tensor 0", tensors[0]);
  DType dtype = tensors[0].dtype();
  for (std::size_t i = 1; i < tensors.size(); ++i) {
    if (is_floating_point(dtype) && tensors[i].defined() && is_floating_point(tensors[i].dtype())) {
      dtype = promoted(dtype, tensors[i].dtype());
    } else {
      check_dtype(op, fmt::format("tensor {}, like tensor 0,", i), tensors[i], tensors[0].dtype());
    }
  }
  return dtype;
}

std::vector<Tensor> slices(const Tensor& x, std::int64_t axis, const Shape& sizes) {
  std::vector<Tensor> parts;
  std::int64_t start = 0;
  for (const std::int64_t size : sizes) {
    parts.push_back(x.slice(axis, start, start + size));
    start += size;
  }
  return parts;
}

}  // namespace

// Each input's gradient is its own part of dy: a view, so backward copies nothing.
Tensor cat(const std::vector<Tensor>& tensors, std::int64_t axis) {
  static constexpr OpDescriptor op = {"cat", Batch::AlongAxes, Window::AlongAxes, LinearIn::All};
  const OpScope scope(op);
  const DType dtype = check_parts(op, tensors);
  axis = checked_axis(op, axis, tensors[0].dim());
  Shape shape = tensors[0].shape();
  Shape sizes;
  for (const Tensor& part : tensors) {
    if (part.dim() == tensors[0].dim()) shape[axis] = part.size(axis);
    if (part.shape() != shape) {
      fail("cat: shapes may differ only along axis {}, but tensor 0 is {} and tensor {} is {}", axis,
           to_string(tensors[0].shape()), sizes.size(), to_string(part.shape()));
    }
    sizes.push_back(shape[axis]);
  }
  shape[axis] = std::reduce(sizes.begin(), sizes.end());

  std::vector<Tensor> parts = tensors;
  for (Tensor& part : parts) part = part.detach().to(dtype);
  const bool is_deferred = axis == 1 && parts.size() == 2 && Deferral::applies_to(parts[0]) && parts[1].numel() > 0;
  const Tensor y = is_deferred ? kernels::stand_in_for({parts[0], parts[1]}) : kernels::join(parts, axis, shape);
  return record(op, tensors, y, {.settings = {{"axis", axis}}}, [axis, sizes](Backward& back) {
    const kernels::ConvInput* const apart = kernels::deferred_in(back.dy());  // the convolution may have cut it already
    std::int64_t i = 0;
    for (const Tensor& part : apart ? std::vector{apart->x, apart->joined} : slices(back.dy(), axis, sizes))
      back.give(i++, part);
  });
}

Tensor stack(const std::vector<Tensor>& tensors, std::int64_t axis) {
  check_parts("stack", tensors);
  axis = checked_axis("stack", axis, tensors[0].dim() + 1);
  for (std::size_t i = 1; i < tensors.size(); ++i) {
    check_shape("stack", fmt::format("tensor {}, like tensor 0,", i), tensors[i], tensors[0].shape());
  }
  std::vector<Tensor> parts;
  parts.reserve(tensors.size());
  for (const Tensor& part : tensors) parts.push_back(part.unsqueeze(axis));
  return cat(parts, axis);
}

// dx joins the parts' gradients.
std::vector<Tensor> split(const Tensor& x, const OneOrMany<std::int64_t>& sizes, std::int64_t axis) {
  static constexpr OpDescriptor op = {"split", Batch::AlongAxes, Window::AlongAxes};
  check_defined(op, "input", x);
  axis = checked_axis("split", axis, x.dim());
  const std::int64_t length = x.size(axis);
  Shape each = sizes.values();
  if (each.size() == 1 && each[0] > 0) {
    const std::int64_t size = each[0];
    each.assign(deciding_size("split or chunk", x, axis) / size, size);
    if (length % size != 0 || length == 0) each.push_back(length % size);
  }
  const bool in_range = std::ranges::all_of(each, [&](std::int64_t size) { return size >= 0 && size <= length; });
  if (each.empty() || !in_range || std::reduce(each.begin(), each.end()) != length) {
    fail("split: expected one size above 0, or sizes that add up to the {} of axis {} of {}, but got {}", length, axis,
         to_string(x.shape()), to_string(sizes.values()));
  }
  // Slices of a parameter stay linked to it, for a tape that begins later.
  if (!is_grad_enabled()) return slices(x, axis, each);

  return record_many(op, {x}, slices(x.detach(), axis, each), {.settings = {{"axis", axis}}},
                     [axis, count = each.size()](Backward& back) {
                       std::vector<Tensor> parts(count);
                       for (std::size_t i = 0; i < count; ++i) parts[i] = back.dy(static_cast<std::int64_t>(i));
                       back.give(0, cat(parts, axis));
                     });
}

std::vector<Tensor> chunk(const Tensor& x, std::int64_t chunks, std::int64_t axis) {
  check_defined("chunk", "input", x);
  if (chunks < 1) fail("chunk: expected at least 1 chunk, but got {}", chunks);
  const std::int64_t length = x.size(checked_axis("chunk", axis, x.dim()));
  return split(x, std::max<std::int64_t>(length - 1, 0) / chunks + 1, axis);
}

Tensor flatten(const Tensor& x, std::int64_t start_axis, std::int64_t end_axis) {
  check_defined("flatten", "input", x);
  const Shape given = x.dim() == 0 ? Shape{1} : x.shape();
  const auto first = given.begin() + checked_axis("flatten", start_axis, std::ssize(given));
  const auto last = given.begin() + checked_axis("flatten", end_axis, std::ssize(given));
  if (first > last) fail("flatten: start axis {} must not come after end axis {}", start_axis, end_axis);
  Shape shape(given.begin(), first);
  shape.push_back(count_elements(Shape(first, last + 1)));
  shape.insert(shape.end(), last + 1, given.end());
  return x.reshape(shape);
}

// y copies a view that starts at the far end of each axis and steps backwards.  dx flips dy back.
Tensor flip(const Tensor& x, const Axes& axes) {
  static constexpr OpDescriptor op = {"flip", Batch::AlongAxes, Window::AlongAxes};
  check_defined(op, "input", x);
  Shape strides = x.strides();
  std::int64_t offset = 0;
  const Shape checked = checked_axes(op, axes, x.dim());
  for (const std::int64_t axis : checked) {
    offset += (x.size(axis) - 1) * strides[axis];
    strides[axis] = -strides[axis];
  }
  const Tensor y = empty_like(x);
  kernels::copy(y, as_strided(x, x.shape(), strides, offset));
  return record(op, {x}, y, {.settings = {{"axes", checked}}},
                [axes](Backward& back) { back.give(0, flip(back.dy(), axes)); });
}

Tensor roll(const Tensor& x, const OneOrMany<std::int64_t>& shifts, const Axes& axes) {
  check_defined("roll", "input", x);
  if (axes.values().empty() && shifts.values().size() == 1) return roll(flatten(x), shifts, 0).reshape(x.shape());
  if (axes.values().empty() || shifts.values().size() != axes.values().size()) {
    fail("roll: expected a shift for each axis, but got shifts {} and axes {}", to_string(shifts.values()),
         to_string(axes.values()));
  }
  Tensor y = x;
  for (std::size_t i = 0; i < axes.values().size(); ++i) {
    const std::int64_t axis = checked_axis("roll", axes.values()[i], x.dim());
    const std::int64_t size = std::max<std::int64_t>(deciding_size("roll", x, axis), 1);
    const std::int64_t new_first = (size - shifts.values()[i] % size) % size;
    const std::vector<Tensor> parts = split(y, {new_first, y.size(axis) - new_first}, axis);
    y = cat({parts[1], parts[0]}, axis);
  }
  return y;
}

// An axis of size n becomes two axes (1, n), which expand to (count, n) and merge again. Each step is a recorded op.
Tensor repeat(const Tensor& x, const Shape& repeats) {
  check_defined("repeat", "input", x);
  if (std::ssize(repeats) < x.dim() || std::ranges::any_of(repeats, [](std::int64_t count) { return count < 0; })) {
    fail("repeat: expected a count of 0 or more for each axis of {}, but got {}", to_string(x.shape()),
         to_string(repeats));
  }
  Tensor y = x;
  while (y.dim() < std::ssize(repeats)) y = y.unsqueeze(0);
  for (std::int64_t axis = 0; axis < y.dim(); ++axis) {
    if (repeats[axis] == 1) continue;
    Shape sizes(y.dim() + 1, -1);
    sizes[axis] = repeats[axis];
    y = flatten(y.unsqueeze(axis).expand(sizes), axis, axis + 1);
  }
  return y.clone();  // it may still be a view of x
}

// dsource is the slice of dy, and dx is the rest of it.
Tensor slice_scatter(const Tensor& x, const Tensor& source, std::int64_t axis, std::int64_t start,
                     std::optional<std::int64_t> end, std::int64_t step) {
  static constexpr OpDescriptor op = {"slice_scatter", Batch::AlongAxes, Window::AlongAxes};
  const OpScope scope(op);
  check_defined(op, "input", x);
  axis = checked_axis(op, axis, x.dim());
  if (step < 1) fail("slice_scatter: expected a step of 1 or more, but got {}", step);
  const std::int64_t stop = end.value_or(x.size(axis));
  const Tensor y = x.detach().clone();
  const Tensor place = y.slice(axis, start, stop, step);
  check_shape(op, "the source, like the slice,", source, place.shape());
  if (source.dtype() != x.dtype()) return slice_scatter(x, source.to(x.dtype()), axis, start, end, step);
  kernels::copy(place, source);
  const RecordOptions kept = {
      .settings = {
          {"axis", axis}, {"start", start, false}, {"end", end.value_or(INT64_MAX), false}, {"step", step, false}}};
  return record(op, {x, source}, y, kept, [=](Backward& back) {
    const Tensor part = back.dy().slice(axis, start, stop, step);
    back.give(1, part);
    if (back.needs(0)) back.give(0, slice_scatter(back.dy(), zeros_like(part), axis, start, stop, step));
  });
}

}  // namespace voxgrad
