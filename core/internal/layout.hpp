// How shapes map to memory.
#pragma once
#include <cstdint>
#include <string_view>
#include <voxgrad/tensor.hpp>

namespace voxgrad {

/// The product of the sizes. Throws if one is negative, or if the product could not be a tensor's size.
std::int64_t count_elements(const Shape& shape);

// An "order" lists the axes from the outermost in memory to the innermost.

/// 0, 1, 2, ...
Shape logical_order(std::int64_t rank);
/// 0, 2, 3, ..., 1
Shape channels_last_order(std::int64_t rank);
/// The order of a tensor's strides. Axes whose stride says nothing (broadcast, or of size 1) keep their place.
Shape memory_order(const Tensor& tensor);

/// The strides that lay `shape` out in `order` without gaps.
Shape dense_strides(const Shape& shape, const Shape& order);
/// Whether the tensor lies in `order` without gaps.
bool is_dense(const Tensor& tensor, const Shape& order);
/// Whether it does in any order.
bool is_dense(const Tensor& tensor);

/// A new tensor laid out in `order`.
Tensor empty_in_order(const Shape& shape, const Shape& order, DType dtype);
Tensor empty_channels_last(const Shape& shape, DType dtype);

/// The first element, for kernels. They keep no pointer, so unlike a call of `strided_data` these leave the tensor
/// unexposed (see write_guard.hpp), and to an observer they are a part of the op.
const void* bytes_to_read(const Tensor& tensor);
void* bytes_to_write(const Tensor& tensor);
template <class T>
const T* elements_of(const Tensor& tensor) {
  return static_cast<const T*>(bytes_to_read(tensor));
}
template <class T>
T* elements_to_write(const Tensor& tensor) {
  return static_cast<T*>(bytes_to_write(tensor));
}

/// Any view of a tensor's storage, unchecked and unrecorded. `offset` counts from the tensor's first element.
Tensor as_strided(const Tensor& tensor, Shape shape, Shape strides, std::int64_t offset = 0);

/// An unrecorded view that repeats the tensor to fill `shape`. Throws in `op`'s name if broadcasting cannot.
Tensor broadcast_view(std::string_view op, const Tensor& tensor, const Shape& shape);

}  // namespace voxgrad
