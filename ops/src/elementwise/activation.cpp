#include <voxgrad/activation.hpp>
#include <voxgrad/tape.hpp>

#include "checks.hpp"
#include "kernels/classes.hpp"
#include "kernels/copy.hpp"
#include "kernels/map.hpp"

namespace voxgrad {

using kernels::Formula;
using kernels::map;

// dx = dy where x is above 0. That is where y is, and the next layer usually saves y anyway.
Tensor relu(const Tensor& x) {
  check_floating("relu", "input", x);
  const Tensor y = map(Formula::LeakyRelu, {x, 0.0});
  return record("relu", {x}, y, {.saved = {y}}, [](Backward& back) {
    back.give(0, map(Formula::LeakyReluGrad, {back.saved(0), back.dy(), 0.0}));
  });
}

// dx = dy above 0, and slope dy below. Unless the slope is negative, y tells which as well as x does.
Tensor leaky_relu(const Tensor& x, double negative_slope) {
  check_floating("leaky_relu", "input", x);
  const Tensor y = map(Formula::LeakyRelu, {x, negative_slope});
  return record("leaky_relu", {x}, y, {.saved = {negative_slope >= 0 ? y : x}}, [negative_slope](Backward& back) {
    back.give(0, map(Formula::LeakyReluGrad, {back.saved(0), back.dy(), negative_slope}));
  });
}

// dx as for leaky_relu;  dweight sums dy x over the elements below 0.
Tensor prelu(const Tensor& x, const Tensor& weight) {
  check_floating("prelu", "input", x);
  check_dtype("prelu", "weight", weight, x.dtype());
  const std::int64_t channels = x.dim() >= 2 ? x.size(1) : 1;
  if (weight.dim() > 1 || (weight.numel() != 1 && weight.numel() != channels)) {
    fail("prelu: input {} needs one slope, or one for each channel: ({}), but weight is {}", to_string(x.shape()),
         channels, to_string(weight.shape()));
  }
  Shape along_channels(x.dim(), 1);
  if (x.dim() >= 2) along_channels[1] = weight.numel();
  const Tensor y = map(Formula::LeakyRelu, {x, weight.detach().reshape(along_channels)});
  return record("prelu", {x, weight}, y, {.saved = {x, weight}}, [along_channels](Backward& back) {
    const Tensor& input = back.saved(0);
    const Tensor& slopes = back.saved(1);
    if (back.needs(1)) {
      const Tensor each = map(Formula::SlopeGrad, {input, back.dy()});
      back.give(1, kernels::sum_to(each, along_channels).reshape(slopes.shape()));
    }
    if (back.needs(0)) back.give(0, map(Formula::LeakyReluGrad, {input, back.dy(), slopes.reshape(along_channels)}));
  });
}

// dx = dy above 0, and dy alpha e^x below.
Tensor elu(const Tensor& x, double alpha) {
  check_floating("elu", "input", x);
  return record("elu", {x}, map(Formula::Elu, {x, alpha}), {.saved = {x}}, [alpha](Backward& back) {
    back.give(0, map(Formula::EluGrad, {back.saved(0), back.dy(), alpha}));
  });
}

// dx = dy (cdf(x) + x pdf(x)), of the standard normal.
Tensor gelu(const Tensor& x) {
  check_floating("gelu", "input", x);
  return record("gelu", {x}, map(Formula::Gelu, {x}), {.saved = {x}}, [](Backward& back) {
    back.give(0, map(Formula::GeluGrad, {back.saved(0), back.dy()}));
  });
}

// dx = dy s (1 + x (1 - s)), where s = sigmoid(x).
Tensor silu(const Tensor& x) {
  check_floating("silu", "input", x);
  return record("silu", {x}, map(Formula::Silu, {x}), {.saved = {x}}, [](Backward& back) {
    back.give(0, map(Formula::SiluGrad, {back.saved(0), back.dy()}));
  });
}

// dx = dy y (1 - y)
Tensor sigmoid(const Tensor& x) {
  check_floating("sigmoid", "input", x);
  const Tensor y = map(Formula::Sigmoid, {x});
  return record("sigmoid", {x}, y, {.saved = {y}}, [](Backward& back) {
    back.give(0, map(Formula::SigmoidGrad, {back.saved(0), back.dy()}));
  });
}

// dx = dy (1 - y^2)
Tensor tanh(const Tensor& x) {
  check_floating("tanh", "input", x);
  const Tensor y = map(Formula::Tanh, {x});
  return record("tanh", {x}, y, {.saved = {y}}, [](Backward& back) {
    back.give(0, map(Formula::TanhGrad, {back.saved(0), back.dy()}));
  });
}

// softmax: dx = y (dy - sum(y dy)).  log_softmax: dx = dy - e^y sum(dy).  The sums run along the axis.
static Tensor softmax_or_its_log(const char* op, const Tensor& x, std::int64_t axis, bool take_log) {
  check_floating(op, "input", x);
  axis = checked_axis(op, axis, x.dim());
  const Tensor y = kernels::softmax(x, axis, take_log);
  const RecordOptions kept = {.saved = {y}, .attributes = {{"axis", std::to_string(axis)}}};
  return record(op, {x}, y, kept, [axis, take_log](Backward& back) {
    back.give(0, kernels::softmax_grad(back.saved(0), back.dy(), axis, take_log));
  });
}

Tensor softmax(const Tensor& x, std::int64_t axis) { return softmax_or_its_log("softmax", x, axis, false); }
Tensor log_softmax(const Tensor& x, std::int64_t axis) { return softmax_or_its_log("log_softmax", x, axis, true); }

}  // namespace voxgrad
