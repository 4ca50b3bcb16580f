// y = activation((x - mean) / sqrt(variance + eps) * weight + bias), for x of shape (N, C, ...).
// The norms differ only in which elements share a mean and a variance. `weight` and `bias` are (C), or undefined.
#pragma once
#include <cstdint>
#include <voxgrad/tensor.hpp>

namespace voxgrad {

/// An activation that a norm applies in the same pass, which saves time and memory. The default is none.
class Activation {
 public:
  constexpr Activation() = default;
  static constexpr Activation none() { return {}; }
  static constexpr Activation relu() { return Activation(0); }
  static constexpr Activation leaky_relu(double negative_slope = 0.01) { return Activation(negative_slope); }

  /// What values below zero are multiplied by: 1 for none, and 0 for ReLU.
  constexpr double negative_slope() const { return negative_slope_; }

  friend constexpr bool operator==(const Activation&, const Activation&) = default;

 private:
  constexpr explicit Activation(double slope) : negative_slope_(slope) {}

  double negative_slope_ = 1;
};

struct NormOptions {
  double eps = 1e-5;
  Activation activation = {};
};

/// Statistics for each channel of each sample.
Tensor instance_norm(const Tensor& x, const Tensor& weight = {}, const Tensor& bias = {},
                     const NormOptions& options = {});

/// Statistics for each of `num_groups` runs of channels of each sample.
Tensor group_norm(const Tensor& x, std::int64_t num_groups, const Tensor& weight = {}, const Tensor& bias = {},
                  const NormOptions& options = {});

struct BatchNormFuncOptions {
  bool training = false;  ///< use the batch's statistics, and not the running ones
  double momentum = 0.1;  ///< the batch's share in the new running statistics
  double eps = 1e-5;
  Activation activation = {};
};

/// Statistics for each channel, over the whole batch. In training, `running_mean` and `running_var` (C) are updated
/// in place, and may be undefined.
Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var, const Tensor& weight = {},
                  const Tensor& bias = {}, const BatchNormFuncOptions& options = {});

/// Statistics over the last axes of x, whose sizes are `normalized_shape`. Here `weight` and `bias` have that shape
/// too.
Tensor layer_norm(const Tensor& x, const Shape& normalized_shape, const Tensor& weight = {}, const Tensor& bias = {},
                  double eps = 1e-5);

}  // namespace voxgrad
