#include <voxgrad/activation_checkpoint.hpp>
#include <voxgrad/autocast.hpp>
#include <voxgrad/tape.hpp>

#include "fail.hpp"
#include "recompute.hpp"
#include "run_state.hpp"

namespace voxgrad {
namespace {

using Function = std::function<Tensor(const std::vector<Tensor>&)>;

Tensor run_layers(Sequential& layers, std::int64_t begin, std::int64_t end, Tensor y) {
  for (std::int64_t i = begin; i < end; ++i) y = layers[i](y);
  return y;
}

}  // namespace

Tensor checkpoint(Module& owner, const Function& function, const std::vector<Tensor>& inputs) {
  if (!is_grad_enabled()) return function(inputs);

  // The parameters are kept too, so that backward refuses to start if one has changed.
  std::vector<Tensor> kept = inputs;
  for (const Tensor& parameter : owner.parameters()) kept.push_back(parameter);
  std::vector<bool> need_gradients(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) need_gradients[i] = inputs[i].defined() && inputs[i].requires_grad();

  const auto second_run = [&owner, function, need_gradients, first_state = RunState(owner),
                           half = Autocast::current()](std::vector<Tensor> same) {
    const Autocast as_before(half.value_or(DType::BFloat16), half.has_value());
    same.resize(need_gradients.size());
    for (std::size_t i = 0; i < same.size(); ++i) {
      if (same[i].defined()) same[i] = same[i].detach().set_requires_grad(need_gradients[i]);
    }
    keeping_run_state(owner, [&] {
      first_state.restore();
      function(same);
    });
  };
  return record_without_saving([&] { return function(inputs); }, kept, second_run);
}

Tensor checkpoint(Module& module, const Tensor& x) {
  return checkpoint(module, [&module](const std::vector<Tensor>& inputs) { return module(inputs[0]); }, {x});
}

Tensor checkpoint_sequential(Sequential& layers, std::int64_t segments, const Tensor& x) {
  if (segments < 1 || segments > layers.size()) {
    fail("checkpoint_sequential: {} layers make from 1 to {} segments, not {}", layers.size(), layers.size(), segments);
  }
  const auto start_of = [&](std::int64_t segment) { return segment * layers.size() / segments; };
  Tensor y = x;
  for (std::int64_t segment = 0; segment + 1 < segments; ++segment) {
    const auto run = [&layers, begin = start_of(segment), end = start_of(segment + 1)](
                         const std::vector<Tensor>& inputs) { return run_layers(layers, begin, end, inputs[0]); };
    y = checkpoint(layers, run, {y});
  }
  return run_layers(layers, start_of(segments - 1), layers.size(), std::move(y));
}

}  // namespace voxgrad
