#pragma once
#include <concepts>
#include <utility>
#include <voxgrad/module.hpp>

namespace voxgrad {

namespace detail {
double checked_decay(double decay);
void update_average(Module& average, Tensor& n_averaged, const Module& model, double decay);
}  // namespace detail

/// An exponential average of a model's weights, which often predicts better than the last weights do. A module cannot
/// be copied, so build a second one to hold the average:
///
///   AveragedModel average(make_net(), 0.999);
///   average.update_parameters(net);  // after each step of the optimizer
template <std::derived_from<Module> Net>
class AveragedModel : public Module {
 public:
  /// The average reaches back about 1 / (1 - decay) updates.
  AveragedModel(Net twin, double decay)
      : module(add("module", std::move(twin))), decay_(detail::checked_decay(decay)) {}

  /// average = decay * average + (1 - decay) * parameter. The first update copies the parameters, and each copies the
  /// buffers, such as a batch norm's statistics.
  void update_parameters(const Module& model) { detail::update_average(module, n_averaged, model, decay_); }

  Tensor forward(const Tensor& x) override { return static_cast<Module&>(module)(x); }

  Net& module;  ///< the network with the averaged weights
  Tensor& n_averaged = register_buffer("n_averaged", zeros({}, DType::Int32));  ///< the number of updates

 private:
  double decay_;
};

}  // namespace voxgrad
