// What model/fusion.cpp may attach to a convolution or a norm, as further attributes and inputs of its node.
#pragma once
#include <voxgrad/normalization.hpp>
#include <voxgrad/rearrange.hpp>

#include "fused_conv.hpp"
#include "operators/operator.hpp"

namespace voxgrad::onnx_bridge {

/// The activation that follows the node, if one does.
class FusedActivation {
 public:
  explicit FusedActivation(NodeReader& node);

  /// Whether a norm can apply it in its own pass, as `of_norm()`.
  bool suits_norm() const { return is_none() || function_ == kernels::Epilogue::Function::LeakyRelu; }
  Activation of_norm() const { return is_none() ? Activation::none() : Activation::leaky_relu(slope_); }
  bool is_none() const { return function_ == kernels::Epilogue::Function::None; }
  void add_to(ConvBlock& block) const;
  /// As an op of its own.
  Tensor operator()(const Tensor& x) const;

 private:
  kernels::Epilogue::Function function_ = kernels::Epilogue::Function::None;
  double slope_;
};

/// PRelu, on a tensor and its slopes.
Tensor parametric_relu(const Inputs& in);

/// Pad, on a tensor and its amounts, which the value and the axes may follow.
Tensor padded(const Inputs& in, PadMode mode);

/// BatchNormalization, whose weight, bias, mean and variance are the inputs from `first` on.
struct BatchNormalization {
  BatchNormalization(NodeReader& node, std::size_t first_input);

  Tensor operator()(const Tensor& x, const Inputs& in, Activation activation = {}) const;

  std::size_t first;
  double eps;
  double momentum;
};

}  // namespace voxgrad::onnx_bridge
