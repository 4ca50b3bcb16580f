#include <voxgrad/optimizer.hpp>

#include "kernels/optimizer.hpp"
#include "settings.hpp"

namespace voxgrad {
namespace {

// The names whose conditions hold: an optimizer keeps only the state that its options need.
std::vector<std::string> names_if(std::initializer_list<std::pair<const char*, bool>> candidates) {
  std::vector<std::string> names;
  for (const auto& [name, wanted] : candidates) {
    if (wanted) names.emplace_back(name);
  }
  return names;
}

}  // namespace

SGD::SGD(const ParamGroups& parameters, const SGDOptions& options)
    : Optimizer(parameters, {.name = "SGD",
                             .state_names = names_if({{"momentum_buffer", options.momentum != 0}}),
                             .lr = options.lr,
                             .weight_decay = options.weight_decay}),
      options_(options) {
  check_at_least("SGD", "momentum", options.momentum, 0);
  check_fraction("SGD", "dampening", options.dampening);
  if (options.nesterov && (options.momentum == 0 || options.dampening != 0)) {
    fail("SGD: nesterov needs a momentum above 0 and no dampening, but they are {} and {}", options.momentum,
         options.dampening);
  }
}

void SGD::apply(const Update& update) {
  const Tensor velocity = options_.momentum != 0 ? update.state[0] : Tensor();
  kernels::sgd_update(update.parameter, update.gradient, velocity,
                      {.lr = update.lr,
                       .weight_decay = update.weight_decay,
                       .momentum = options_.momentum,
                       .dampening = update.step == 1 ? 0 : options_.dampening,  // the velocity starts as the gradient
                       .nesterov = options_.nesterov});
}

Adam::Adam(const ParamGroups& parameters, const AdamOptions& options)
    : Optimizer(
          parameters,
          {.name = options.decoupled_weight_decay ? "AdamW" : "Adam",
           .state_names = names_if({{"exp_avg", true}, {"exp_avg_sq", true}, {"max_exp_avg_sq", options.amsgrad}}),
           .lr = options.lr,
           .weight_decay = options.weight_decay}),
      options_(options) {
  check_at_least(name(), "eps", options.eps, 0);
  for (const double beta : options.betas) {
    if (std::isnan(beta) || beta < 0 || beta >= 1) fail("{}: betas must be in [0, 1), but one is {}", name(), beta);
  }
}

void Adam::apply(const Update& update) {
  const Tensor max_square = options_.amsgrad ? update.state[2] : Tensor();
  kernels::adam_update(update.parameter, update.gradient, update.state[0], update.state[1], max_square,
                       {.lr = update.lr,
                        .weight_decay = update.weight_decay,
                        .decoupled = options_.decoupled_weight_decay,
                        .beta1 = options_.betas[0],
                        .beta2 = options_.betas[1],
                        .eps = options_.eps,
                        .count = update.step});
}

AdamW::AdamW(const ParamGroups& parameters, const AdamWOptions& options)
    : Adam(parameters, {.lr = options.lr,
                        .betas = options.betas,
                        .eps = options.eps,
                        .weight_decay = options.weight_decay,
                        .amsgrad = options.amsgrad,
                        .decoupled_weight_decay = true}) {}

RMSprop::RMSprop(const ParamGroups& parameters, const RMSpropOptions& options)
    : Optimizer(parameters, {.name = "RMSprop",
                             .state_names = names_if({{"square_avg", true},
                                                      {"grad_avg", options.centered},
                                                      {"momentum_buffer", options.momentum != 0}}),
                             .lr = options.lr,
                             .weight_decay = options.weight_decay}),
      options_(options) {
  check_fraction("RMSprop", "alpha", options.alpha);
  check_at_least("RMSprop", "eps", options.eps, 0);
  check_at_least("RMSprop", "momentum", options.momentum, 0);
}

void RMSprop::apply(const Update& update) {
  const Tensor mean = options_.centered ? update.state[1] : Tensor();
  const Tensor velocity = options_.momentum != 0 ? update.state.back() : Tensor();
  kernels::rmsprop_update(update.parameter, update.gradient, update.state[0], mean, velocity,
                          {.lr = update.lr,
                           .weight_decay = update.weight_decay,
                           .alpha = options_.alpha,
                           .eps = options_.eps,
                           .momentum = options_.momentum});
}

Adagrad::Adagrad(const ParamGroups& parameters, const AdagradOptions& options)
    : Optimizer(parameters,
                {.name = "Adagrad", .state_names = {"sum"}, .lr = options.lr, .weight_decay = options.weight_decay}),
      options_(options) {
  check_at_least("Adagrad", "lr_decay", options.lr_decay, 0);
  check_at_least("Adagrad", "initial_accumulator_value", options.initial_accumulator_value, 0);
  check_at_least("Adagrad", "eps", options.eps, 0);
}

void Adagrad::apply(const Update& update) {
  Tensor sum = update.state[0];
  if (update.step == 1) sum.fill_(options_.initial_accumulator_value);
  const double lr = update.lr / (1 + (update.step - 1) * options_.lr_decay);
  kernels::adagrad_update(update.parameter, update.gradient, sum,
                          {.lr = lr, .weight_decay = update.weight_decay, .eps = options_.eps});
}

}  // namespace voxgrad
