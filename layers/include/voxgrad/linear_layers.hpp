#pragma once
#include <cstdint>
#include <string>
#include <voxgrad/module.hpp>

namespace voxgrad {

/// (..., I) to (..., O), with a weight (O, I) and a bias (O) that start uniform within 1 / sqrt(I).
class Linear : public Module {
 public:
  Linear(std::int64_t in_features, std::int64_t out_features, const LayerOptions& layer = {});
  Tensor forward(const Tensor& x) override;
  std::string extra_repr() const override;

  Tensor& weight;
  Tensor& bias;  ///< undefined with `no_bias`
};

/// Adds a learned number, zero at first, to each channel (axis 1).
class Bias : public Module {
 public:
  explicit Bias(std::int64_t channels, const LayerOptions& layer = {});
  Tensor forward(const Tensor& x) override;
  std::string extra_repr() const override;

  Tensor& bias;
};

}  // namespace voxgrad
