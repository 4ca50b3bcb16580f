#include "operators/fused.hpp"

#include <voxgrad/activation.hpp>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/math.hpp>

namespace voxgrad::onnx_bridge {

FusedActivation::FusedActivation(NodeReader& node) : slope_(node.is_fused() ? node.number("slope", 0) : 0) {
  using enum kernels::Epilogue::Function;
  const auto* const op = node.is_fused() ? node.find<std::string>("activation") : nullptr;
  if (op != nullptr) function_ = *op == "Gelu" ? Gelu : *op == "Swish" ? Silu : LeakyRelu;
}

void FusedActivation::add_to(ConvBlock& block) const {
  block.activation = function_;
  block.slope = slope_;
}

Tensor FusedActivation::operator()(const Tensor& x) const {
  using enum kernels::Epilogue::Function;
  switch (function_) {
    case LeakyRelu: return slope_ == 0 ? relu(x) : leaky_relu(x, slope_);
    case Gelu: return gelu(x);
    case Silu: return silu(x);
    case None: break;
  }
  return x;
}

// ONNX's momentum is the old statistics' share, and PyTorch's is the batch's.
BatchNormalization::BatchNormalization(NodeReader& node, std::size_t first_input)
    : first(first_input), eps(node.number("epsilon", 1e-5)), momentum(1 - node.number("momentum", 0.9)) {
  node.flag("training_mode");  // which is off
}

// Statistics that the graph computes, as for a norm that tracks none, take part in the gradient and are never updated.
Tensor BatchNormalization::operator()(const Tensor& x, const Inputs& in, Activation activation) const {
  const auto values = [&](std::size_t i) { return in_precision_of(x, in[first + i]); };
  const Tensor& centre = in[first + 2];
  const Tensor& variance = in[first + 3];
  if (!centre.requires_grad() && !variance.requires_grad()) {
    const bool updates = in.is_training && !centre.name().empty() && !variance.name().empty();  // they are buffers
    return batch_norm(x, updates ? centre : values(2), updates ? variance : values(3), values(0), values(1),
                      {.training = updates, .momentum = momentum, .eps = eps, .activation = activation});
  }
  const Shape channels = along(axis_in(1, x.dim()), x.dim(), x.size(1));
  const Tensor scale = values(0) / sqrt(variance + eps);
  const Tensor y = (x - centre.reshape(channels)) * scale.reshape(channels) + values(1).reshape(channels);
  return activation == Activation::none() ? y : leaky_relu(y, activation.negative_slope());
}

}  // namespace voxgrad::onnx_bridge
