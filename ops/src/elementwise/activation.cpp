// Where a gradient has a fused kernel, its hook uses that. Under `create_graph` the hook must itself be differentiable,
// so it then writes the same formula in ops.
#include <numbers>
#include <voxgrad/activation.hpp>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/compare.hpp>
#include <voxgrad/math.hpp>
#include <voxgrad/reduce.hpp>

#include "checks.hpp"
#include "elementwise/piecewise.hpp"
#include "hook_ops.hpp"
#include "kernels/classes.hpp"
#include "kernels/map.hpp"
#include "op_descriptor.hpp"

namespace voxgrad {

using kernels::Formula;
using kernels::map;

// dx = dy where x is above 0. y is above 0 in the same places, so this saves y, which the next layer keeps anyway.
Tensor relu(const Tensor& x) {
  static constexpr OpDescriptor op = {"relu", Batch::Elementwise};
  check_floating(op, "input", x);
  const Tensor y = map(Formula::LeakyRelu, {x, 0.0});
  return record(op, {x}, y, {.saved = {y}},
                [](Backward& back) { back.give(0, times_slope(Formula::LeakyReluGrad, back.saved(0), back.dy(), 0)); });
}

// dx = dy above 0, and slope dy below. Unless the slope is negative, y has the sign of x and is saved in its place.
Tensor leaky_relu(const Tensor& x, double negative_slope) {
  static constexpr OpDescriptor op = {"leaky_relu", Batch::Elementwise};
  check_floating(op, "input", x);
  const Tensor y = map(Formula::LeakyRelu, {x, negative_slope});
  const RecordOptions kept = {.saved = {negative_slope >= 0 ? y : x},
                              .settings = {{"negative_slope", negative_slope, negative_slope != 0.01}}};
  return record(op, {x}, y, kept, [negative_slope](Backward& back) {
    back.give(0, times_slope(Formula::LeakyReluGrad, back.saved(0), back.dy(), negative_slope));
  });
}

// dx as for leaky_relu;  dweight sums dy x over the elements below 0.
Tensor prelu(const Tensor& x, const Tensor& weight) {
  static constexpr OpDescriptor op = {"prelu", Batch::Layer};
  check_floating(op, "input", x);
  check_precision(op, "weight", weight, x.dtype());
  const std::int64_t channels = x.dim() >= 2 ? x.size(1) : 1;
  if (weight.dim() > 1 || (weight.numel() != 1 && weight.numel() != channels)) {
    fail("prelu: input {} needs one slope, or one for each channel: ({}), but weight is {}", to_string(x.shape()),
         channels, to_string(weight.shape()));
  }
  Shape along_channels(x.dim(), 1);
  if (x.dim() >= 2) along_channels[1] = weight.numel();
  const Tensor y = map(Formula::LeakyRelu, {x, weight.detach().reshape(along_channels)});
  return record(op, {x, weight}, y, {.saved = {x, weight}}, [along_channels](Backward& back) {
    const Tensor& input = back.saved(0);
    const Tensor& dy = back.dy();
    const Tensor slopes = back.saved(1).reshape(along_channels);
    const bool fused = !back.is_recorded();
    if (back.needs(0)) {
      back.give(0, fused ? map(Formula::LeakyReluGrad, {input, dy, slopes}) : where(input > 0, dy, dy * slopes));
    }
    if (back.needs(1)) {
      const Tensor each = fused ? map(Formula::SlopeGrad, {input, dy}) : where(input > 0, 0, dy * input);
      back.give(1, sum_to(each, along_channels).reshape(back.saved(1).shape()));
    }
  });
}

// dx = dy above 0, and dy alpha e^x below.
Tensor elu(const Tensor& x, double alpha) {
  static constexpr OpDescriptor op = {"elu", Batch::Elementwise};
  check_floating(op, "input", x);
  const RecordOptions kept = {.saved = {x}, .settings = {{"alpha", alpha, alpha != 1}}};
  return record(op, {x}, map(Formula::Elu, {x, alpha}), kept, [alpha](Backward& back) {
    const Tensor& input = back.saved(0);
    if (!back.is_recorded()) return back.give(0, map(Formula::EluGrad, {input, back.dy(), alpha}));
    back.give(0, back.dy() * where(input > 0, 1, alpha * exp(clamp(input, {}, 0))));
  });
}

// GELU's slope is cdf(x) + x pdf(x), of the standard normal, and the slope of that is (2 - x^2) pdf(x).
static Tensor gelu_slope(const Tensor& x) {
  static constexpr OpDescriptor op = {"gelu_slope", Batch::Elementwise};
  return record(op, {x}, map(Formula::GeluGrad, {x, 1.0}), {.saved = {x}}, [](Backward& back) {
    const Tensor square = back.saved(0) * back.saved(0);
    const Tensor density = exp(-0.5 * square) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
    back.give(0, back.dy() * (2 - square) * density);
  });
}

// dx = dy gelu_slope(x)
Tensor gelu(const Tensor& x) {
  static constexpr OpDescriptor op = {"gelu", Batch::Elementwise};
  check_floating(op, "input", x);
  return record(op, {x}, map(Formula::Gelu, {x}), {.saved = {x}}, [](Backward& back) {
    const Tensor& input = back.saved(0);
    back.give(0, back.is_recorded() ? back.dy() * gelu_slope(input) : map(Formula::GeluGrad, {input, back.dy()}));
  });
}

// dx = dy s (1 + x (1 - s)), where s = sigmoid(x).
Tensor silu(const Tensor& x) {
  static constexpr OpDescriptor op = {"silu", Batch::Elementwise};
  check_floating(op, "input", x);
  return record(op, {x}, map(Formula::Silu, {x}), {.saved = {x}}, [](Backward& back) {
    const Tensor& input = back.saved(0);
    if (!back.is_recorded()) return back.give(0, map(Formula::SiluGrad, {input, back.dy()}));
    const Tensor s = sigmoid(input);
    back.give(0, back.dy() * s * (1 + input * (1 - s)));
  });
}

// dx = dy y (1 - y)
Tensor sigmoid(const Tensor& x) {
  static constexpr OpDescriptor op = {"sigmoid", Batch::Elementwise};
  check_floating(op, "input", x);
  const Tensor y = map(Formula::Sigmoid, {x});
  return record(op, {x}, y, {.saved = {y}}, [](Backward& back) {
    const Tensor& s = back.saved(0);
    back.give(0, back.is_recorded() ? back.dy() * s * (1 - s) : map(Formula::SigmoidGrad, {s, back.dy()}));
  });
}

// dx = dy (1 - y^2)
Tensor tanh(const Tensor& x) {
  static constexpr OpDescriptor op = {"tanh", Batch::Elementwise};
  check_floating(op, "input", x);
  const Tensor y = map(Formula::Tanh, {x});
  return record(op, {x}, y, {.saved = {y}}, [](Backward& back) {
    const Tensor& t = back.saved(0);
    back.give(0, back.is_recorded() ? back.dy() * (1 - t * t) : map(Formula::TanhGrad, {t, back.dy()}));
  });
}

// y = log(1 + e^(beta x)) / beta.  dx = dy sigmoid(beta x)
Tensor softplus(const Tensor& x, double beta, double threshold) {
  static constexpr OpDescriptor op = {"softplus", Batch::Elementwise};
  check_floating(op, "input", x);
  if (beta == 0) fail("softplus: beta must not be 0");
  const Tensor y = map(Formula::Softplus, {x, beta, threshold});
  const OpSettings settings = {{"beta", beta, beta != 1}, {"threshold", threshold, threshold != 20}};
  return record(op, {x}, y, {.saved = {x}, .settings = settings}, [beta, threshold](Backward& back) {
    const Tensor& input = back.saved(0);
    if (!back.is_recorded()) return back.give(0, map(Formula::SoftplusGrad, {input, back.dy(), beta, threshold}));
    const Tensor z = input * beta;
    back.give(0, where(z > threshold, back.dy(), back.dy() * sigmoid(z)));
  });
}

// softmax: dx = y (dy - sum(y dy)).  log_softmax: dx = dy - e^y sum(dy).  The sums run along the axis.
static Tensor softmax_or_its_log(const OpDescriptor& op, const Tensor& x, std::int64_t axis, bool take_log) {
  const OpScope scope(op);
  check_floating(op, "input", x);
  axis = checked_axis(op, axis, x.dim());
  const Tensor y = kernels::softmax(x, axis, take_log).to(x.dtype());
  const RecordOptions kept = {.saved = {y}, .settings = {{"axis", axis}}};
  return record(op, {x}, y, kept, [axis, take_log](Backward& back) {
    const Tensor& p = back.saved(0);
    const Tensor& dy = back.dy();
    if (!back.is_recorded()) return back.give(0, kernels::softmax_grad(p, dy, axis, take_log));
    back.give(0, take_log ? dy - exp(p) * sum(dy, axis, true) : p * (dy - sum(p * dy, axis, true)));
  });
}

Tensor softmax(const Tensor& x, std::int64_t axis) {
  static constexpr OpDescriptor op = {"softmax", Batch::AlongAxes, Window::AlongAxes};
  return softmax_or_its_log(op, x, axis, /*take_log=*/false);
}

Tensor log_softmax(const Tensor& x, std::int64_t axis) {
  static constexpr OpDescriptor op = {"log_softmax", Batch::AlongAxes, Window::AlongAxes};
  return softmax_or_its_log(op, x, axis, /*take_log=*/true);
}

}  // namespace voxgrad
