// An operand that was broadcast was used several times, so its gradient is summed back to its own shape.
#include <voxgrad/arithmetic.hpp>

#include "arguments/operands.hpp"
#include "checks.hpp"
#include "hook_ops.hpp"
#include "kernels/map.hpp"
#include "op_descriptor.hpp"

namespace voxgrad {

using kernels::Formula;

// da = dy;  db = dy
Tensor operator+(const TensorOrScalar& a, const TensorOrScalar& b) {
  static constexpr OpDescriptor op = {"add", Batch::Elementwise, Window::Voxel, LinearIn::All};
  const Operands in(op, a, b);
  const Tensor y = in.apply(Formula::Add);
  return record(op, {in.a, in.b}, y, {}, [a_shape = in.a.shape(), b_shape = in.b.shape()](Backward& back) {
    if (back.needs(0)) back.give(0, sum_to(back.dy(), a_shape));
    if (back.needs(1)) back.give(1, sum_to(back.dy(), b_shape));
  });
}

// da = dy;  db = -dy
Tensor operator-(const TensorOrScalar& a, const TensorOrScalar& b) {
  static constexpr OpDescriptor op = {"sub", Batch::Elementwise, Window::Voxel, LinearIn::All};
  const Operands in(op, a, b);
  const Tensor y = in.apply(Formula::Subtract);
  return record(op, {in.a, in.b}, y, {}, [a_shape = in.a.shape(), b_shape = in.b.shape()](Backward& back) {
    if (back.needs(0)) back.give(0, sum_to(back.dy(), a_shape));
    if (back.needs(1)) back.give(1, -sum_to(back.dy(), b_shape));
  });
}

// da = dy b;  db = dy a
Tensor operator*(const TensorOrScalar& a, const TensorOrScalar& b) {
  static constexpr OpDescriptor op = {"mul", Batch::Elementwise, Window::Voxel, LinearIn::Either};
  const Operands in(op, a, b);
  const Tensor y = in.apply(Formula::Multiply);
  const RecordOptions kept = {.saved = {keep_if(in.b.requires_grad(), in.a), keep_if(in.a.requires_grad(), in.b)}};
  return record(op, {in.a, in.b}, y, kept, [a_shape = in.a.shape(), b_shape = in.b.shape()](Backward& back) {
    if (back.needs(0)) back.give(0, sum_to(back.dy() * back.saved(1), a_shape));
    if (back.needs(1)) back.give(1, sum_to(back.dy() * back.saved(0), b_shape));
  });
}

// da = dy / b;  db = -dy y / b
Tensor operator/(const TensorOrScalar& a, const TensorOrScalar& b) {
  static constexpr OpDescriptor op = {"div", Batch::Elementwise, Window::Voxel, LinearIn::First};
  Operands in(op, a, b);
  if (!is_floating_point(in.dtype)) in.dtype = DType::Float32;
  const Tensor y = in.apply(Formula::Divide);
  const RecordOptions kept = {.saved = {in.b, keep_if(in.b.requires_grad(), y)}};
  return record(op, {in.a, in.b}, y, kept, [a_shape = in.a.shape()](Backward& back) {
    const Tensor& divisor = back.saved(0);
    const Tensor da = back.dy() / divisor;
    if (back.needs(0)) back.give(0, sum_to(da, a_shape));
    if (back.needs(1)) back.give(1, -sum_to(da * back.saved(1), divisor.shape()));
  });
}

// dx = -dy
Tensor operator-(const Tensor& x) {
  static constexpr OpDescriptor op = {"neg", Batch::Elementwise, Window::Voxel, LinearIn::All};
  const Operands in(op, x, -1);
  const Tensor y = in.apply(Formula::Multiply);
  return record(op, {x}, y, {}, [](Backward& back) { back.give(0, -back.dy()); });
}

// dy goes to the operand that was chosen, and a tie shares it.
static Tensor choose(const OpDescriptor& op, Formula formula, const TensorOrScalar& a, const TensorOrScalar& b) {
  const Operands in(op, a, b);
  return record(op, {in.a, in.b}, in.apply(formula), {.saved = {in.a, in.b}}, [formula](Backward& back) {
    for (const int i : {0, 1}) {
      if (!back.needs(i)) continue;
      const int larger = formula == Formula::Maximum ? i : 1 - i;
      const auto share_of = [&](const kernels::Term& dy) {
        return kernels::map(Formula::MaximumGrad, back.dy().dtype(), {back.saved(larger), back.saved(1 - larger), dy});
      };
      const Tensor share = back.is_recorded() ? back.dy() * share_of(1.0) : share_of(back.dy());
      back.give(i, sum_to(share, back.saved(i).shape()));
    }
  });
}

Tensor maximum(const TensorOrScalar& a, const TensorOrScalar& b) {
  static constexpr OpDescriptor op = {"maximum", Batch::Elementwise};
  return choose(op, Formula::Maximum, a, b);
}

Tensor minimum(const TensorOrScalar& a, const TensorOrScalar& b) {
  static constexpr OpDescriptor op = {"minimum", Batch::Elementwise};
  return choose(op, Formula::Minimum, a, b);
}

// y[n, c, ...] = x[n, c, ...] + bias[c].  dx = dy;  dbias sums dy over all but the channels.
Tensor add_bias(const Tensor& x, const Tensor& bias, std::int64_t axis) {
  static constexpr OpDescriptor op = {"add_bias", Batch::Layer};
  check_floating(op, "input", x);
  check_precision(op, "bias", bias, x.dtype());
  axis = checked_axis(op, axis, x.dim());
  const std::int64_t channels = x.size(axis);
  const Shape& given = bias.shape();
  if (given != Shape{channels} && given != Shape{1, channels} && given != Shape{channels, 1}) {
    fail("add_bias: input {} has {} channels, so bias must be ({}), but is {}", to_string(x.shape()), channels,
         channels, to_string(given));
  }
  Shape along_axis(x.dim(), 1);
  along_axis[axis] = channels;
  const Tensor y = kernels::map(Formula::Add, {x, bias.detach().reshape(along_axis)});
  const RecordOptions kept = {.settings = {{"axis", axis, axis != 1}}};
  return record(op, {x, bias}, y, kept, [along_axis, given](Backward& back) {
    back.give(0, back.dy());
    if (back.needs(1)) back.give(1, sum_to(back.dy(), along_axis).reshape(given));
  });
}

}  // namespace voxgrad
