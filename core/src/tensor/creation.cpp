// New tensors.
#include <algorithm>
#include <numeric>
#include <utility>
#include <voxgrad/tensor.hpp>

#include "fail.hpp"
#include "kernels/copy.hpp"
#include "layout.hpp"
#include "storage/tensor_impl.hpp"

namespace voxgrad {
namespace {

Tensor converted(std::vector<double> values, const Shape& shape, DType dtype) {
  Tensor result = empty(shape, dtype);
  kernels::copy(result, from_blob(values.data(), shape));
  return result;
}

}  // namespace

Tensor empty(const Shape& shape, DType dtype) { return empty_in_order(shape, logical_order(std::ssize(shape)), dtype); }
Tensor full(const Shape& shape, double value, DType dtype) { return empty(shape, dtype).fill_(value); }
Tensor zeros(const Shape& shape, DType dtype) { return full(shape, 0, dtype); }
Tensor ones(const Shape& shape, DType dtype) { return full(shape, 1, dtype); }

Tensor empty_like(const Tensor& other) { return empty_in_order(other.shape(), memory_order(other), other.dtype()); }
Tensor full_like(const Tensor& other, double value) { return empty_like(other).fill_(value); }
Tensor zeros_like(const Tensor& other) { return full_like(other, 0); }
Tensor ones_like(const Tensor& other) { return full_like(other, 1); }

Tensor arange(std::int64_t end, DType dtype) {
  if (end < 0) fail("arange: expected an end of 0 or more, but got {}", end);
  std::vector<double> values(end);
  std::iota(values.begin(), values.end(), 0.0);
  return converted(std::move(values), {end}, dtype);
}

Tensor linspace(double start, double end, std::int64_t steps, DType dtype) {
  if (steps < 0) fail("linspace: expected 0 or more steps, but got {}", steps);
  const double gap = steps > 1 ? (end - start) / static_cast<double>(steps - 1) : 0;
  std::vector<double> values(count_elements({steps}));
  for (std::int64_t i = 0; i < steps; ++i) {  // each half from its own end, so that both ends are exact
    values[i] = 2 * i < steps ? start + gap * static_cast<double>(i) : end - gap * static_cast<double>(steps - 1 - i);
  }
  return converted(std::move(values), {steps}, dtype);
}

Tensor from_blob(void* data, const Shape& shape, const Shape& strides, DType dtype) {
  if (count_elements(shape) > 0 && data == nullptr) fail("from_blob: the buffer for {} is null", to_string(shape));
  const Shape steps = strides.empty() ? dense_strides(shape, logical_order(std::ssize(shape))) : strides;
  if (steps.size() != shape.size() || std::ranges::any_of(steps, [](std::int64_t step) { return step < 0; })) {
    fail("from_blob: shape {} needs {} strides of 0 or more, but got {}", to_string(shape), shape.size(),
         to_string(steps));
  }
  std::int64_t last = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) last += (shape[axis] - 1) * steps[axis];
  const std::int64_t size = count_elements(shape) == 0 ? 0 : (last + 1) * size_of(dtype);
  return TensorImpl::make(std::make_shared<Storage>(static_cast<std::byte*>(data), size), 0, shape, steps, dtype);
}

std::int32_t detail::to_int32(std::int64_t value) {
  if (!std::in_range<std::int32_t>(value))
    fail("tensor: whole numbers are stored as int32, and {} does not fit", value);
  return static_cast<std::int32_t>(value);
}

Tensor tensor(std::initializer_list<double> values, DType dtype) { return tensor(values, {std::ssize(values)}, dtype); }

Tensor tensor(std::initializer_list<double> values, const Shape& shape, DType dtype) {
  if (count_elements(shape) != std::ssize(values)) {
    fail("tensor: shape {} takes {} values, but got {}", to_string(shape), count_elements(shape), values.size());
  }
  return converted(values, shape, dtype);
}

}  // namespace voxgrad
