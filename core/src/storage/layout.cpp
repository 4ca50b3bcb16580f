#include "layout.hpp"

#include <algorithm>
#include <numeric>

#include "fail.hpp"
#include "observer.hpp"
#include "storage/tensor_impl.hpp"

namespace voxgrad {

std::int64_t count_elements(const Shape& shape) {
  constexpr std::int64_t limit = std::int64_t{1} << 56;  // so that offsets in bytes cannot overflow
  std::int64_t product = 1;
  bool any_zero = false;
  for (const std::int64_t size : shape) {
    if (size < 0) fail("shape {}: sizes cannot be negative", to_string(shape));
    any_zero |= size == 0;
    if (__builtin_mul_overflow(product, std::max<std::int64_t>(size, 1), &product) || product > limit) {
      fail("shape {}: a tensor has at most 2^56 elements", to_string(shape));
    }
  }
  return any_zero ? 0 : product;
}

Shape logical_order(std::int64_t rank) {
  Shape order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Shape channels_last_order(std::int64_t rank) {
  Shape order = logical_order(rank);
  if (rank > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Shape memory_order(const Tensor& tensor) {
  const Shape& strides = tensor.strides();
  Shape order = logical_order(tensor.dim());
  const auto has_stride = [&](std::int64_t axis) { return tensor.shape()[axis] > 1 && strides[axis] != 0; };
  for (std::size_t i = 0; i < order.size(); ++i) {
    for (std::size_t j = i + 1; j < order.size() && has_stride(order[i]); ++j) {
      if (has_stride(order[j]) && strides[order[j]] > strides[order[i]]) std::swap(order[i], order[j]);
    }
  }
  return order;
}

Shape dense_strides(const Shape& shape, const Shape& order) {
  Shape strides(shape.size());
  std::int64_t step = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    strides[*axis] = step;
    step *= std::max<std::int64_t>(shape[*axis], 1);
  }
  return strides;
}

bool is_dense(const Tensor& tensor, const Shape& order) {
  std::int64_t step = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    const std::int64_t size = tensor.shape()[*axis];
    if (size != 1 && tensor.strides()[*axis] != step) return tensor.numel() == 0;
    step *= size;
  }
  return true;
}

bool is_dense(const Tensor& tensor) { return is_dense(tensor, memory_order(tensor)); }

Tensor empty_in_order(const Shape& shape, const Shape& order, DType dtype) {
  auto storage = std::make_shared<Storage>(count_elements(shape) * size_of(dtype));
  Tensor tensor = TensorImpl::make(std::move(storage), 0, shape, dense_strides(shape, order), dtype);
  for_each_observer([&](Observer& observer) { observer.on_allocate(tensor); });
  return tensor;
}

Tensor empty_channels_last(const Shape& shape, DType dtype) {
  return empty_in_order(shape, channels_last_order(std::ssize(shape)), dtype);
}

const void* bytes_to_read(const Tensor& tensor) {
  const TensorImpl& self = TensorImpl::of(tensor);
  return self.storage->bytes + self.offset * size_of(self.dtype);
}

void* bytes_to_write(const Tensor& tensor) {
  for_each_observer([&](Observer& observer) { observer.on_write(tensor); });
  const TensorImpl& self = TensorImpl::of(tensor);
  ++self.storage->guard.writes;
  self.storage->derived.clear();
  return self.storage->bytes + self.offset * size_of(self.dtype);
}

Tensor as_strided(const Tensor& tensor, Shape shape, Shape strides, std::int64_t offset) {
  const TensorImpl& base = TensorImpl::of(tensor);
  const std::int64_t first = count_elements(shape) == 0 ? 0 : base.offset + offset;
  return TensorImpl::make(base.storage, first, std::move(shape), std::move(strides), base.dtype);
}

Tensor broadcast_view(std::string_view op, const Tensor& tensor, const Shape& shape) {
  const std::int64_t added = std::ssize(shape) - tensor.dim();
  Shape strides(shape.size(), 0);
  for (std::int64_t axis = 0; axis < tensor.dim(); ++axis) {
    const std::int64_t size = tensor.shape()[axis];
    if (added < 0 || (size != 1 && size != shape[added + axis])) {
      fail("{}: shape {} does not broadcast to {}", op, to_string(tensor.shape()), to_string(shape));
    }
    if (size == shape[added + axis]) strides[added + axis] = tensor.strides()[axis];
  }
  return as_strided(tensor, shape, std::move(strides));
}

}  // namespace voxgrad
