// A tensor's description and its elements.
#include <voxgrad/tensor.hpp>

#include "checks.hpp"
#include "kernels/copy.hpp"
#include "layout.hpp"
#include "storage/tensor_impl.hpp"
#include "tape/recording.hpp"

namespace voxgrad {

TensorImpl& TensorImpl::of(const Tensor& tensor) {
  if (!tensor.defined())
    fail("Tensor: this one is undefined, as a gradient is before backward; test it with defined()");
  return *tensor.impl_;
}

Tensor TensorImpl::make(std::shared_ptr<Storage> storage, std::int64_t offset, Shape shape, Shape strides,
                        DType dtype) {
  static std::atomic<std::uint64_t> made = 0;
  Tensor tensor;
  tensor.impl_ = std::make_shared<TensorImpl>();
  TensorImpl& self = *tensor.impl_;
  self.storage = std::move(storage);
  self.offset = offset;
  self.shape = std::move(shape);
  self.strides = std::move(strides);
  self.dtype = dtype;
  self.serial = ++made;
  return tensor;
}

bool TensorImpl::is_sole_owner(const Tensor& tensor) {
  const std::shared_ptr<Storage>& shared = of(tensor).storage;
  return tensor.impl_.use_count() == 1 && shared.use_count() == 1 && shared->bytes == shared->owned.data();
}

DType Tensor::dtype() const { return TensorImpl::of(*this).dtype; }
const Shape& Tensor::shape() const { return TensorImpl::of(*this).shape; }
const Shape& Tensor::strides() const { return TensorImpl::of(*this).strides; }
std::int64_t Tensor::dim() const { return std::ssize(shape()); }
std::int64_t Tensor::size(std::int64_t axis) const { return shape()[checked_axis("size", axis, dim())]; }
std::int64_t Tensor::numel() const { return count_elements(shape()); }
bool Tensor::is_contiguous() const { return is_dense(*this, logical_order(dim())); }

const std::string& Tensor::name() const { return TensorImpl::of(*this).name; }

Tensor Tensor::set_name(std::string name) const {
  if (Recording* tape = Recording::that_made(*this)) tape->values[TensorImpl::of(*this).id].name = name;
  TensorImpl::of(*this).name = std::move(name);
  return *this;
}

void* Tensor::buffer(DType wanted, bool contiguous, bool writing) const {
  const TensorImpl& self = TensorImpl::of(*this);
  if (wanted != self.dtype) {
    fail("data: asked for {} elements, but the tensor holds {}; convert it with to(), or copy it with to_vector()",
         to_string(wanted), to_string(self.dtype));
  }
  if (contiguous && !is_contiguous()) {
    fail(
        "data: tensor {} has strides {}, so it is not contiguous; call contiguous() first, or use strided_data() "
        "with strides()",
        to_string(self.shape), to_string(self.strides));
  }
  if (writing) ++self.storage->version;
  return self.storage->bytes + self.offset * size_of(self.dtype);
}

void Tensor::copy_to(void* destination, DType dtype) const {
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

Tensor& Tensor::copy_(const Tensor& source) {
  check_defined("copy_", "source", source);
  for (std::int64_t axis = 0; axis < dim(); ++axis) {
    if (strides()[axis] == 0 && size(axis) > 1 && numel() > 0) {
      fail("copy_: tensor {} repeats its elements along axis {}; clone() it first", to_string(shape()), axis);
    }
  }
  const bool may_overlap = TensorImpl::of(source).storage == impl_->storage ||
                           impl_->storage->owned.data() == nullptr ||
                           TensorImpl::of(source).storage->owned.data() == nullptr;
  Tensor values = source;
  if (may_overlap) kernels::copy(values = empty_like(source), source);
  kernels::copy(*this, broadcast_view("copy_", values, shape()));
  return *this;
}

Tensor& Tensor::fill_(double value) {
  kernels::copy(*this, broadcast_view("fill_", from_blob(&value, {}), shape()));
  return *this;
}

}  // namespace voxgrad
