// The norms by their definition, on a contiguous array of doubles. It is the lesson, and what the fast kernel in
// norm.cpp is tested against.
#pragma once
#include <cmath>
#include <cstdint>
#include <vector>

#include "kernels/norm.hpp"

namespace voxgrad::kernels {

/// x is (samples, channels, voxels), and the weight and the bias have a number for each channel.
class ReferenceNorm {
 public:
  using Numbers = std::vector<double>;

  /// The forward pass. Each element is measured from the mean of its group, in units of the group's deviation.
  ReferenceNorm(const Norm& norm, const Numbers& x, std::int64_t voxels, const Numbers& weight, const Numbers& bias)
      : norm_(norm), voxels_(voxels), weight_(weight), x_hat_(x.size()), z_(x.size()) {
    const Numbers mean = group_means(x);
    Numbers squares(x.size());
    for (std::size_t i = 0; i < x.size(); ++i) squares[i] = (x[i] - mean[i]) * (x[i] - mean[i]);
    deviation_ = group_means(squares);
    for (std::size_t i = 0; i < x.size(); ++i) {
      deviation_[i] = std::sqrt(deviation_[i] + norm.eps);
      x_hat_[i] = (x[i] - mean[i]) / deviation_[i];
      z_[i] = x_hat_[i] * weight[channel_of(i)] + bias[channel_of(i)];
      y.push_back(z_[i] > 0 ? z_[i] : norm.slope * z_[i]);
    }
  }

  /// The backward pass. An element of x moves its own x_hat, but also its group's mean and deviation, and so every
  /// x_hat of the group. Those are the three terms of dx.
  void backward(const Numbers& dy) {
    dweight = dbias = Numbers(weight_.size());
    Numbers dx_hat(dy.size());
    Numbers products(dy.size());
    for (std::size_t i = 0; i < dy.size(); ++i) {
      const double dz = z_[i] > 0 ? dy[i] : norm_.slope * dy[i];
      dbias[channel_of(i)] += dz;
      dweight[channel_of(i)] += dz * x_hat_[i];
      dx_hat[i] = dz * weight_[channel_of(i)];
      products[i] = dx_hat[i] * x_hat_[i];
    }
    const Numbers through_mean = group_means(dx_hat);
    const Numbers through_deviation = group_means(products);
    dx.resize(dy.size());
    for (std::size_t i = 0; i < dy.size(); ++i) {
      dx[i] = (dx_hat[i] - through_mean[i] - x_hat_[i] * through_deviation[i]) / deviation_[i];
    }
  }

  Numbers y, dx, dweight, dbias;

 private:
  std::size_t channel_of(std::size_t i) const { return i / voxels_ % weight_.size(); }

  /// This is the only place where instance, group and batch norm differ.
  std::size_t group_of(std::size_t i) const {
    return (norm_.over_batch ? channel_of(i) : i / voxels_) / norm_.channels_per_group;
  }

  /// For each element, the mean of its group.
  Numbers group_means(const Numbers& values) const {
    Numbers sums(values.size());
    Numbers counts(values.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      sums[group_of(i)] += values[i];
      counts[group_of(i)] += 1;
    }
    Numbers means(values.size());
    for (std::size_t i = 0; i < values.size(); ++i) means[i] = sums[group_of(i)] / counts[group_of(i)];
    return means;
  }

  Norm norm_;
  std::int64_t voxels_;
  Numbers weight_, deviation_, x_hat_, z_;
};

}  // namespace voxgrad::kernels
