// Filling parameters in place. A weight is (O, I, ...): its fan-in is I times the taps, and its fan-out O times them.
#pragma once
#include <voxgrad/random.hpp>
#include <voxgrad/tensor.hpp>

namespace voxgrad::init {

void constant_(Tensor tensor, double value);
void zeros_(Tensor tensor);
void ones_(Tensor tensor);
void uniform_(Tensor tensor, double low = 0, double high = 1, Generator& generator = default_generator());
void normal_(Tensor tensor, double mean = 0, double deviation = 1, Generator& generator = default_generator());

/// The activation that follows a layer.
enum class Nonlinearity { Linear, Sigmoid, Tanh, ReLU, LeakyReLU };

/// The factor on a weight's deviation that makes up for what the activation loses.
double calculate_gain(Nonlinearity nonlinearity, double negative_slope = 0.01);

/// Whether the variance is kept going forward, or going backward.
enum class FanMode { FanIn, FanOut };

struct KaimingOptions {
  double a = 0;  ///< the leaky ReLU's negative slope
  FanMode mode = FanMode::FanIn;
  Nonlinearity nonlinearity = Nonlinearity::LeakyReLU;
};

/// A deviation of gain / sqrt(fan).
void kaiming_uniform_(const Tensor& weight, const KaimingOptions& options = {},
                      Generator& generator = default_generator());
void kaiming_normal_(const Tensor& weight, const KaimingOptions& options = {},
                     Generator& generator = default_generator());

/// A deviation of gain * sqrt(2 / (fan-in + fan-out)).
void xavier_uniform_(const Tensor& weight, double gain = 1, Generator& generator = default_generator());
void xavier_normal_(const Tensor& weight, double gain = 1, Generator& generator = default_generator());

}  // namespace voxgrad::init
