// Step 6: an optimizer, stochastic gradient descent with momentum.
#pragma once
#include "5_transposed.hpp"

struct SGD {
  std::vector<Variable> parameters;
  std::vector<Tensor> velocities;  ///< one for each parameter, of the same shape
  double learning_rate;
  double momentum;

  SGD(std::vector<Variable> trained, double rate, double momentum_factor)
      : parameters(std::move(trained)), learning_rate(rate), momentum(momentum_factor) {
    for (const Variable& parameter : parameters) velocities.emplace_back(parameter.value.shape);
  }

  /// Sets the gradient of every parameter to zero.
  void zero_grad() { todo("SGD::zero_grad"); }

  /// Updates every element of every parameter from its gradient:
  ///
  ///   velocity = momentum * velocity + gradient
  ///   value = value - learning_rate * velocity
  void step() { todo("SGD::step"); }
};
