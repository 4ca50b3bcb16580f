// The same values under another shape, dtype or layout.
#include <algorithm>
#include <optional>
#include <voxgrad/tape.hpp>
#include <voxgrad/tensor.hpp>

#include "fail.hpp"
#include "kernels/copy.hpp"
#include "layout.hpp"

namespace voxgrad {
namespace {

Tensor copy_of(const Tensor& x, const Shape& order, DType dtype) {
  Tensor y = empty_in_order(x.shape(), order, dtype);
  kernels::copy(y, x);
  return y;
}

Tensor recorded_copy(const std::string& op, const Tensor& x, const Shape& order, DType dtype) {
  const OpScope scope(op);
  return record(op, {x}, copy_of(x, order, dtype), {.higher_order = true},
                [before = x.dtype()](Backward& back) { back.give(0, back.dy().to(before)); });
}

Tensor laid_out(const std::string& op, const Tensor& x, const Shape& order) {
  if (!is_dense(x, order)) return recorded_copy(op, x, order, x.dtype());
  // Without a tape, the copy above would be a constant. So this is one too, whatever x's layout happens to be.
  return is_grad_enabled() ? x : x.detach();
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
  const OpScope scope("reshape");
  const Shape sizes = completed(shape, *this);
  const std::optional<Shape> steps = strides_for(sizes, *this);
  const Tensor y = steps ? as_strided(*this, sizes, *steps)
                         : as_strided(copy_of(*this, logical_order(dim()), dtype()), sizes,
                                      dense_strides(sizes, logical_order(std::ssize(sizes))));
  return record("reshape", {*this}, y, {.higher_order = true},
                [before = this->shape()](Backward& back) { back.give(0, back.dy().reshape(before)); });
}

Tensor Tensor::to(DType dtype) const {
  return dtype == this->dtype() ? *this : recorded_copy("to", *this, memory_order(*this), dtype);
}

Tensor Tensor::contiguous() const { return laid_out("contiguous", *this, logical_order(dim())); }

Tensor Tensor::channels_last() const { return laid_out("channels_last", *this, channels_last_order(dim())); }

Tensor Tensor::clone() const { return recorded_copy("clone", *this, memory_order(*this), dtype()); }

}  // namespace voxgrad
