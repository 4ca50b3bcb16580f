#include <cmath>
#include <numbers>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/init.hpp>

#include "checks.hpp"

namespace voxgrad::init {
namespace {

struct Fans {
  double in;
  double out;
};

Fans fans_of(const char* who, const Tensor& weight) {
  check_floating(who, "weight", weight);
  if (weight.dim() < 2 || weight.numel() == 0) {
    fail("{}: expected a weight (O, I, ...) with elements, but got {}", who, to_string(weight.shape()));
  }
  const auto elements = static_cast<double>(weight.numel());
  return {.in = elements / weight.size(0), .out = elements / weight.size(1)};
}

double kaiming_deviation(const char* who, const Tensor& weight, const KaimingOptions& options) {
  const Fans fans = fans_of(who, weight);
  return calculate_gain(options.nonlinearity, options.a) /
         std::sqrt(options.mode == FanMode::FanIn ? fans.in : fans.out);
}

double xavier_deviation(const char* who, const Tensor& weight, double gain) {
  const Fans fans = fans_of(who, weight);
  return gain * std::sqrt(2 / (fans.in + fans.out));
}

// Uniform in [-b, b) has a deviation of b / sqrt(3).
void uniform_with_deviation(const Tensor& weight, double deviation, Generator& generator) {
  uniform_(weight, -std::numbers::sqrt3 * deviation, std::numbers::sqrt3 * deviation, generator);
}

}  // namespace

void constant_(Tensor tensor, double value) {
  check_defined("init::constant_", "tensor", tensor);
  tensor.fill_(value);
}

void zeros_(Tensor tensor) { constant_(std::move(tensor), 0); }
void ones_(Tensor tensor) { constant_(std::move(tensor), 1); }

void uniform_(Tensor tensor, double low, double high, Generator& generator) {
  check_floating("init::uniform_", "tensor", tensor);
  if (!std::isfinite(high - low) || low > high)
    fail("init::uniform_: expected low <= high, but got {} and {}", low, high);
  tensor.copy_(rand(tensor.shape(), tensor.dtype(), generator) * (high - low) + low);
}

void normal_(Tensor tensor, double mean, double deviation, Generator& generator) {
  check_floating("init::normal_", "tensor", tensor);
  check_at_least("init::normal_", "deviation", deviation, 0);
  tensor.copy_(randn(tensor.shape(), tensor.dtype(), generator) * deviation + mean);
}

double calculate_gain(Nonlinearity nonlinearity, double negative_slope) {
  switch (nonlinearity) {
    case Nonlinearity::Tanh: return 5.0 / 3;
    case Nonlinearity::ReLU: return std::numbers::sqrt2;
    case Nonlinearity::LeakyReLU: return std::sqrt(2 / (1 + negative_slope * negative_slope));
    default: return 1;
  }
}

void kaiming_uniform_(const Tensor& weight, const KaimingOptions& options, Generator& generator) {
  uniform_with_deviation(weight, kaiming_deviation("init::kaiming_uniform_", weight, options), generator);
}

void kaiming_normal_(const Tensor& weight, const KaimingOptions& options, Generator& generator) {
  normal_(weight, 0, kaiming_deviation("init::kaiming_normal_", weight, options), generator);
}

void xavier_uniform_(const Tensor& weight, double gain, Generator& generator) {
  uniform_with_deviation(weight, xavier_deviation("init::xavier_uniform_", weight, gain), generator);
}

void xavier_normal_(const Tensor& weight, double gain, Generator& generator) {
  normal_(weight, 0, xavier_deviation("init::xavier_normal_", weight, gain), generator);
}

}  // namespace voxgrad::init
