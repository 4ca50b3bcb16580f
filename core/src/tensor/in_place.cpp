// Writing in place. No tape records a write, so each is counted, and backward refuses a result that was written to.
#include "checks.hpp"
#include "kernels/copy.hpp"
#include "layout.hpp"
#include "storage/tensor_impl.hpp"
#include "tape/guards.hpp"

namespace voxgrad {

Tensor& Tensor::copy_(const Tensor& source) {
  check_defined("copy_", "source", source);
  check_copy_source(source);
  for_each_observer([&](Observer& observer) { observer.on_read(source, "copy_"); });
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
