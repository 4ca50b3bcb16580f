// The same values under another shape, dtype or layout.
#include <algorithm>
#include <optional>
#include <voxgrad/tensor.hpp>

#include "fail.hpp"
#include "kernels/copy.hpp"
#include "layout.hpp"
#include "op_descriptor.hpp"
#include "tensor/parameter_views.hpp"

namespace voxgrad {
namespace {

constexpr OpDescriptor reshape_op = {"reshape", Batch::Reshape, Window::Reshape, LinearIn::All};
constexpr OpDescriptor to_op = {"to", Batch::Elementwise, Window::Voxel, LinearIn::All};
constexpr OpDescriptor contiguous_op = {"contiguous", Batch::Elementwise, Window::Voxel, LinearIn::All};
constexpr OpDescriptor channels_last_op = {"channels_last", Batch::Elementwise, Window::Voxel, LinearIn::All};
constexpr OpDescriptor clone_op = {"clone", Batch::Elementwise, Window::Voxel, LinearIn::All};

Tensor copy_of(const Tensor& x, const Shape& order, DType dtype) {
  Tensor y = empty_in_order(x.shape(), order, dtype);
  kernels::copy(y, x);
  return y;
}

Tensor recorded_copy(const OpDescriptor& op, const Tensor& x, const Shape& order, DType dtype) {
  return record(op, {x}, copy_of(x, order, dtype), {}, [](Backward& back) { back.give(0, back.dy()); });
}

Tensor in_form(const OpDescriptor& op, const Tensor& x, const Shape& order, DType dtype) {
  return linked_to(x, recorded_copy(op, x, order, dtype),
                   [=, &op](const Tensor& base) { return recorded_copy(op, base, order, dtype); });
}

Tensor laid_out(const OpDescriptor& op, const Tensor& x, const Shape& order) {
  if (!is_dense(x, order)) return in_form(op, x, order, x.dtype());
  // Under NoGrad, the copy above would be a constant. So this is one too, whatever x's layout happens to be.
  return is_paused() ? x.detach() : x;
}

/// `wanted`, with its -1 worked out.
Shape completed(const Shape& wanted, const Tensor& x) {
  Shape shape = wanted;
  const auto unknown = std::ranges::find(shape, -1);
  if (unknown != shape.end()) *unknown = 1;
  const bool has_sizes = std::ranges::all_of(shape, [](std::int64_t size) { return size >= 0; });
  if (has_sizes && unknown != shape.end() && count_elements(shape) > 0) *unknown = x.numel() / count_elements(shape);
  if (!has_sizes || count_elements(shape) != x.numel()) {
    fail("reshape: the {} elements of {} do not fit shape {}", x.numel(), to_string(x.shape()), to_string(wanted));
  }
  return shape;
}

/// Strides that show x's elements in `shape` without a copy, if there are any. Neighbouring axes of x act as one long
/// axis if each one's stride spans the next, and every new axis must come from dividing such a long axis.
std::optional<Shape> strides_for(const Shape& shape, const Tensor& x) {
  Shape strides(shape.size(), 1);
  std::int64_t old_axis = x.dim();
  std::int64_t left = 1;  // the part of the long axis that no new axis has taken yet
  std::int64_t step = 1;
  for (std::int64_t axis = std::ssize(shape) - 1; axis >= 0 && x.numel() > 0; --axis) {
    while (left % shape[axis] != 0) {
      if (x.shape()[--old_axis] == 1) continue;
      if (left == 1) step = x.strides()[old_axis];
      if (x.strides()[old_axis] != left * step) return std::nullopt;
      left *= x.shape()[old_axis];
    }
    strides[axis] = step;
    step *= shape[axis];
    left /= shape[axis];
  }
  return strides;
}

}  // namespace

Tensor Tensor::reshape(const Shape& shape) const {
  const Shape sizes = completed(shape, *this);
  const std::optional<Shape> steps = strides_for(sizes, *this);
  const Tensor y = steps ? as_strided(*this, sizes, *steps)
                         : as_strided(copy_of(*this, logical_order(dim()), dtype()), sizes,
                                      dense_strides(sizes, logical_order(std::ssize(sizes))));
  const Tensor result = record(reshape_op, {*this}, y, {},
                               [before = this->shape()](Backward& back) { back.give(0, back.dy().reshape(before)); });
  return linked_to(*this, result, [sizes](const Tensor& base) { return base.reshape(sizes); });
}

Tensor Tensor::to(DType dtype) const {
  return dtype == this->dtype() ? *this : in_form(to_op, *this, memory_order(*this), dtype);
}

Tensor Tensor::contiguous() const { return laid_out(contiguous_op, *this, logical_order(dim())); }

Tensor Tensor::channels_last() const { return laid_out(channels_last_op, *this, channels_last_order(dim())); }

Tensor Tensor::clone() const { return recorded_copy(clone_op, *this, memory_order(*this), dtype()); }

}  // namespace voxgrad
