#pragma once
#include <cstdint>
#include <voxgrad/tensor.hpp>

namespace voxgrad {

/// max(x, 0)
Tensor relu(const Tensor& x);
/// x above 0, and negative_slope * x below.
Tensor leaky_relu(const Tensor& x, double negative_slope = 0.01);
/// A leaky ReLU whose slope is learned. `weight` holds one slope, or one for each channel (axis 1).
Tensor prelu(const Tensor& x, const Tensor& weight);
/// x above 0, and alpha * (e^x - 1) below.
Tensor elu(const Tensor& x, double alpha = 1);
/// x * P(a standard normal is below x): the exact form, not the tanh approximation.
Tensor gelu(const Tensor& x);
/// x * sigmoid(x)
Tensor silu(const Tensor& x);
/// 1 / (1 + e^-x)
Tensor sigmoid(const Tensor& x);
/// 2 sigmoid(2x) - 1
Tensor tanh(const Tensor& x);
/// log(1 + e^(beta x)) / beta, a smooth ReLU. Where beta x is above `threshold`, it is x.
Tensor softplus(const Tensor& x, double beta = 1, double threshold = 20);

/// e^x, scaled to sum to 1 along `axis`.
Tensor softmax(const Tensor& x, std::int64_t axis);
/// log(softmax(x)), finite even where the softmax rounds to 0.
Tensor log_softmax(const Tensor& x, std::int64_t axis);

}  // namespace voxgrad
