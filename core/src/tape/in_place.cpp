// Writing in place. No tape records a write, so each is counted, and backward refuses a result that was written to.
#include <voxgrad/name_scope.hpp>

#include "checks.hpp"
#include "kernels/copy.hpp"
#include "layout.hpp"
#include "log.hpp"
#include "tape/op_scope.hpp"
#include "tape/recording.hpp"

namespace voxgrad {
namespace {

void overwrite(std::string_view op, const Tensor& destination, const Tensor& source) {
  const Tensor values = broadcast_view(op, source, destination.shape());
  if (TensorImpl::before_write != nullptr) (*TensorImpl::before_write)(destination);
  kernels::copy(destination, values);
  TensorImpl::of(destination).storage->writes.note_write();
}

// After backward has run, a copy can lose no gradient: that is where updates of the weights are written by hand.
void warn_if_gradient_is_lost(const Tensor& source) {
  const Recording* const tape = Recording::current();
  if (tape == nullptr || tape->has_run || is_inside_op() || !source.requires_grad()) return;
  log_warning_once(
      describe_op("copy_", NameScope::current()) +
      ": the source requires a gradient, but copy_ is never recorded, so none will reach it through the copy. Build "
      "the tensor with where(), cat() or slice_scatter(), or detach() the source if that is what you mean");
}

}  // namespace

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
  overwrite("copy_", *this, values);
  warn_if_gradient_is_lost(source);
  return *this;
}

Tensor& Tensor::fill_(double value) {
  overwrite("fill_", *this, from_blob(&value, {}));
  return *this;
}

}  // namespace voxgrad
