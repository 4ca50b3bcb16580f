#include <numbers>
#include <voxgrad/activation.hpp>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/compare.hpp>
#include <voxgrad/dropout.hpp>
#include <voxgrad/math.hpp>

#include "layout.hpp"
#include "operators/fused.hpp"

namespace voxgrad::onnx_bridge {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::sqrt2;

Tensor hard_swish(const Tensor& x) { return x * clamp(x / 6 + 0.5, 0, 1); }
Tensor soft_plus(const Tensor& x) { return softplus(x); }
Tensor soft_sign(const Tensor& x) { return x / (1 + abs(x)); }
Tensor mish(const Tensor& x) { return x * tanh(softplus(x)); }

// In float32, the logarithm of a probability near 1 would keep none of its digits.
Tensor exact_log_softmax(const Tensor& x, std::int64_t axis) {
  return log_softmax(x.to(DType::Float64), axis).to(x.dtype());
}

// gelu(z) = z (1 + erf(z / sqrt 2)) / 2, solved for erf. Near 0 that would lose digits, so Taylor's series takes over.
Tensor error_function(const Tensor& x) {
  const Tensor z = clamp(x, -6, 6);  // past these it is -1 or 1
  const Tensor is_small = abs(z) < 0.25;
  const Tensor s = z * z;
  const Tensor series = 2 * inv_sqrtpi * z * (1 + s * (-1.0 / 3 + s * (1.0 / 10 + s * (-1.0 / 42 + s / 216))));
  const Tensor large = where(is_small, 1, z) * sqrt2;
  return where(is_small, series, 2 * gelu(large) / large - 1);
}

Function build_leaky_relu(NodeReader& node) {
  return [alpha = node.number("alpha", 0.01)](const Inputs& in) { return leaky_relu(in[0], alpha); };
}

Function build_elu(NodeReader& node) {
  return [alpha = node.number("alpha", 1)](const Inputs& in) { return elu(in[0], alpha); };
}

Function build_celu(NodeReader& node) {
  return
      [alpha = node.number("alpha", 1)](const Inputs& in) { return relu(in[0]) + alpha * elu(-relu(-in[0]) / alpha); };
}

Function build_selu(NodeReader& node) {
  const double alpha = node.number("alpha", 1.6732632423543772);
  const double gamma = node.number("gamma", 1.0507009873554805);
  return [=](const Inputs& in) { return gamma * elu(in[0], alpha); };
}

Function build_hard_sigmoid(NodeReader& node) {
  const double alpha = node.number("alpha", 0.2);
  const double beta = node.number("beta", 0.5);
  return [=](const Inputs& in) { return clamp(alpha * in[0] + beta, 0, 1); };
}

Function build_swish(NodeReader& node) {
  return [alpha = node.number("alpha", 1)](const Inputs& in) {
    return alpha == 1 ? silu(in[0]) : in[0] * sigmoid(alpha * in[0]);
  };
}

Function build_gelu(NodeReader& node) {
  if (node.choice("approximate", {"none", "tanh"}) == "none") return plain<gelu>(node);
  return [](const Inputs& in) {
    const Tensor& x = in[0];
    return 0.5 * x * (1 + tanh(sqrt2 * inv_sqrtpi * x * (1 + 0.044715 * x * x)));
  };
}

// Before opset 13, all axes from `axis` on count as one.
template <auto op>
Function build_softmax(NodeReader& node) {
  const bool merges = node.opset() < 13;
  return [merges, given = node.integer("axis", merges ? 1 : -1)](const Inputs& in) {
    const Tensor& x = in[0];
    const std::int64_t axis = axis_in(given, x.dim());
    if (!merges || axis == x.dim() - 1) return op(x, axis);
    return op(x.reshape({count_between(x, 0, axis), count_between(x, axis, x.dim())}), 1).reshape(x.shape());
  };
}

// It drops elements when the module is in training mode. The second output says which were kept.
Function build_dropout(NodeReader& node) {
  node.integer("seed", 0);  // the thread's generator is used
  return [ratio = node.number("ratio", 0.5), gives_mask = node.gives(1)](const Inputs& in) {
    if (in.has(2) && in[2].item() != 0) fail("training_mode=1 is not supported");
    const Tensor y = dropout(gives_mask ? ones_like(in[0]) : in[0], in.has(1) ? in[1].item() : ratio, in.is_training);
    return gives_mask ? Outputs{in[0] * y, y != 0} : Outputs(y);
  };
}

}  // namespace

// The slope broadcasts from the last axis, so one for each channel of a volume is (C, 1, 1, 1).
Tensor parametric_relu(const Inputs& in) {
  const Tensor& x = in[0];
  const Tensor& slope = in[1];
  broadcast_view("the slope", slope, x.shape());
  const bool is_per_channel = x.dim() >= 2 && slope.dim() >= x.dim() - 1 && slope.size(1 - x.dim()) == slope.numel();
  return slope.numel() == 1 || is_per_channel ? prelu(x, slope.reshape({-1})) : where(x < 0, x * slope, x);
}

std::vector<Operator> activation_operators() {
  return {{"Celu", "X", build_celu},
          {"Dropout", "Xss", build_dropout, 2},
          {"Elu", "X", build_elu},
          {"Erf", "X", plain<error_function>},
          {"Gelu", "X", build_gelu},
          {"HardSigmoid", "X", build_hard_sigmoid},
          {"HardSwish", "X", plain<hard_swish>},
          {"LeakyRelu", "X", build_leaky_relu},
          {"LogSoftmax", "X", build_softmax<exact_log_softmax>},
          {"Mish", "X", plain<mish>},
          {"PRelu", "XX", plain<parametric_relu>},
          {"Relu", "X", plain<relu>},
          {"Selu", "X", build_selu},
          {"Sigmoid", "X", plain<sigmoid>},
          {"Softmax", "X", build_softmax<softmax>},
          {"Softplus", "X", plain<soft_plus>},
          {"Softsign", "X", plain<soft_sign>},
          {"Swish", "X", build_swish},
          {"Tanh", "X", plain<tanh>}};
}

}  // namespace voxgrad::onnx_bridge
