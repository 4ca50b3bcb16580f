#include "storage/tensor_impl.hpp"

#include "fail.hpp"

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

std::int64_t index_of_base(const Tensor& view, const std::vector<Tensor>& tensors) {
  for (std::int64_t i = 0; i < std::ssize(tensors); ++i) {
    if (tensors[i].defined() && TensorImpl::of(tensors[i]).storage == TensorImpl::of(view).storage) return i;
  }
  return -1;
}

}  // namespace voxgrad
