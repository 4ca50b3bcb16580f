// Layer norm over the last axis. The weight and the bias have its size, or are undefined. Half precision gives float32.
#pragma once
#include <voxgrad/tensor.hpp>

namespace voxgrad::kernels {

struct LayerNormOutput {
  Tensor y = {};
  Tensor statistics = {};  ///< (..., 2): each row's mean, and 1 / sqrt(variance + eps)
};

struct LayerNormGrads {
  Tensor dx = {};
  Tensor dweight = {};
  Tensor dbias = {};
};

/// Which gradients to find. The others are undefined.
struct LayerNormNeeds {
  bool input = true;
  bool weights = true;
};

LayerNormOutput layer_norm_output(const Tensor& x, const Tensor& weight, const Tensor& bias, double eps);
LayerNormGrads layer_norm_grads(const Tensor& x, const Tensor& weight, const Tensor& statistics, const Tensor& dy,
                                LayerNormNeeds needs);

}  // namespace voxgrad::kernels
