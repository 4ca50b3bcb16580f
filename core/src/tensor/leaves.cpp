// A tensor's own part in differentiation: whether it wants a gradient, and the one it has collected.
#include <voxgrad/tensor.hpp>

#include "checks.hpp"
#include "kernels/copy.hpp"
#include "layout.hpp"
#include "storage/tensor_impl.hpp"
#include "tape/recording.hpp"

namespace voxgrad {
namespace {

TensorImpl& leaf(std::string_view op, const Tensor& tensor) {
  if (!tensor.is_leaf()) {
    fail("{}: tensor {} is the result of an op, and only leaves keep gradients; watch it with register_hook()", op,
         to_string(tensor.shape()));
  }
  return TensorImpl::of(tensor);
}

}  // namespace

Recording* Recording::that_made(const Tensor& tensor) {
  for (Recording* recording : modes().tapes) {
    if (recording != nullptr && recording->serial == TensorImpl::of(tensor).tape) return recording;
  }
  return nullptr;
}

bool Tensor::requires_grad() const {
  const TensorImpl& self = TensorImpl::of(*this);
  return self.collects_grad || self.retake || Recording::that_made(*this) != nullptr;
}

bool Tensor::is_leaf() const {
  const TensorImpl& self = TensorImpl::of(*this);
  return self.tape == 0 && !self.retake;
}

Tensor Tensor::set_requires_grad(bool wanted) const {
  if (wanted) check_floating("set_requires_grad", "the tensor", *this);
  TensorImpl& self = TensorImpl::of(*this);
  if (self.retake && index_of_base(*this, {self.base}) < 0) {  // a converted copy of a parameter goes its own way
    self.base = {};
    self.retake = nullptr;
  }
  if (!is_leaf() && requires_grad()) {
    fail("set_requires_grad: tensor {} passes its gradient on to others; detach() it first", to_string(shape()));
  }
  self.tape = 0;
  self.marks = {};
  self.collects_grad = wanted;
  return *this;
}

Tensor Tensor::grad() const {
  const Tensor& gradient = leaf("grad", *this).grad;
  if (gradient.defined()) TensorImpl::of(gradient).marks.comes_from_grad = true;
  return gradient;
}

void Tensor::set_grad(const Tensor& gradient) const {
  TensorImpl& self = leaf("set_grad", *this);
  check_dtype("set_grad", "the gradient", gradient, dtype());
  check_shape("set_grad", "the gradient", gradient, shape());
  const Tensor own = empty_like(*this);
  kernels::copy(own, gradient);
  self.grad = own;
}

void Tensor::zero_grad() const { leaf("zero_grad", *this).grad = {}; }

Tensor Tensor::set_name(std::string name) const {
  if (Recording* tape = Recording::that_made(*this)) tape->values[TensorImpl::of(*this).id].name = name;
  TensorImpl::of(*this).name = std::move(name);
  return *this;
}

}  // namespace voxgrad
