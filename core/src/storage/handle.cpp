// The Tensor handle: what it says about itself, and the way to its bytes.
#include <voxgrad/tensor.hpp>

#include "checks.hpp"
#include "layout.hpp"
#include "storage/tensor_impl.hpp"

namespace voxgrad {

std::uint64_t next_serial() {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

TensorImpl& TensorImpl::of(const Tensor& tensor) {
  if (!tensor.defined())
    fail("Tensor: this one is undefined, as a gradient is before backward; test it with defined()");
  return *tensor.impl_;
}

Tensor TensorImpl::make(std::shared_ptr<Storage> storage, std::int64_t offset, Shape shape, Shape strides,
                        DType dtype) {
  Tensor tensor;
  tensor.impl_ = std::make_shared<TensorImpl>();
  TensorImpl& self = *tensor.impl_;
  self.storage = std::move(storage);
  self.offset = offset;
  self.shape = std::move(shape);
  self.strides = std::move(strides);
  self.dtype = dtype;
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

bool Tensor::is_contiguous() const {
  const TensorImpl& self = TensorImpl::of(*this);
  std::int64_t step = 1;
  for (std::int64_t axis = dim() - 1; axis >= 0; step *= self.shape[axis--]) {
    if (self.shape[axis] != 1 && self.strides[axis] != step) return numel() == 0;
  }
  return true;
}

const std::string& Tensor::name() const { return TensorImpl::of(*this).name; }

Tensor Tensor::detach() const { return as_strided(*this, shape(), strides()); }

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
  if (!writing) return self.storage->bytes + self.offset * size_of(self.dtype);
  self.storage->derived.disable();  // the caller may keep the pointer, and write through it at any time
  return bytes_to_write(*this);
}

void* bytes_to_write(const Tensor& tensor) {
  const TensorImpl& self = TensorImpl::of(tensor);
  if (TensorImpl::before_write != nullptr) (*TensorImpl::before_write)(tensor);
  self.storage->writes.note_writable_pointer();
  self.storage->derived.clear();
  ++self.storage->version;
  return self.storage->bytes + self.offset * size_of(self.dtype);
}

std::int64_t index_of_base(const Tensor& view, const std::vector<Tensor>& tensors) {
  for (std::int64_t i = 0; i < std::ssize(tensors); ++i) {
    if (tensors[i].defined() && TensorImpl::of(tensors[i]).storage == TensorImpl::of(view).storage) return i;
  }
  return -1;
}

}  // namespace voxgrad
