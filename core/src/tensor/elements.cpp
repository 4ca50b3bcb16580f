// Reading a tensor's elements one by one, or as a copy.
#include <voxgrad/tensor.hpp>

#include "fail.hpp"
#include "kernels/copy.hpp"
#include "layout.hpp"
#include "observer.hpp"

namespace voxgrad {

void Tensor::copy_to(void* destination, DType dtype) const {
  for_each_observer([&](Observer& observer) { observer.on_read(*this, "item(), at() or to_vector()"); });
  kernels::copy(from_blob(destination, shape(), {}, dtype), *this);
}

double Tensor::item() const {
  if (numel() != 1) fail("item: expected one element, but the tensor has shape {}", to_string(shape()));
  return to_vector<double>()[0];
}

double Tensor::at(const Shape& index) const {
  bool inside = std::ssize(index) == dim();
  std::int64_t offset = 0;
  for (std::int64_t axis = 0; inside && axis < dim(); ++axis) {
    const std::int64_t position = index[axis] < 0 ? index[axis] + size(axis) : index[axis];
    inside = position >= 0 && position < size(axis);
    if (inside) offset += position * strides()[axis];
  }
  if (!inside) fail("at: index {} is not in a tensor of shape {}", to_string(index), to_string(shape()));
  return as_strided(*this, {}, {}, offset).item();
}

}  // namespace voxgrad
