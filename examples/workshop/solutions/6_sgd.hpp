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
  void zero_grad() {
    for (const Variable& parameter : parameters) {
      for_each_index(parameter.grad.shape, [&](const Index& i) { parameter.grad.at(i) = 0; });
    }
  }

  /// Updates every element of every parameter from its gradient:
  ///
  ///   velocity = momentum * velocity + gradient
  ///   value = value - learning_rate * velocity
  void step() {
    for (std::size_t p = 0; p < parameters.size(); ++p) {
      const Variable& parameter = parameters[p];
      const Tensor& velocity = velocities[p];
      for_each_index(velocity.shape, [&](const Index& i) {
        velocity.at(i) = momentum * velocity.at(i) + parameter.grad.at(i);
        parameter.value.at(i) -= learning_rate * velocity.at(i);
      });
    }
  }
};
