#include <algorithm>
#include <voxgrad/activation_checkpoint.hpp>
#include <voxgrad/autocast.hpp>
#include <voxgrad/tape.hpp>

#include "fail.hpp"
#include "recompute.hpp"
#include "run_state.hpp"

namespace voxgrad {
namespace {

using Function = std::function<Tensor(const std::vector<Tensor>&)>;

Tensor run_layers(const std::vector<Module*>& layers, Tensor y) {
  for (Module* layer : layers) y = (*layer)(y);
  return y;
}

Tensor checkpoint_of(const std::vector<Module*>& owners, const Function& function, const std::vector<Tensor>& inputs) {
  if (!is_grad_enabled()) return function(inputs);

  // The parameters are kept too, so that backward refuses to start if one has changed.
  std::vector<Tensor> kept = inputs;
  for (const Module* owner : owners) std::ranges::copy(owner->parameters(), std::back_inserter(kept));
  std::vector<bool> need_gradients(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) need_gradients[i] = inputs[i].defined() && inputs[i].requires_grad();

  const auto second_run = [owners, function, need_gradients, first_state = RunState(owners),
                           half = Autocast::current()](std::vector<Tensor> same) {
    const Autocast as_before(half.value_or(DType::BFloat16), half.has_value());
    same.resize(need_gradients.size());
    for (std::size_t i = 0; i < same.size(); ++i) {
      if (same[i].defined()) same[i] = same[i].detach().set_requires_grad(need_gradients[i]);
    }
    keeping_run_state(owners, [&] {
      first_state.restore();
      function(same);
    });
  };
  return record_without_saving([&] { return function(inputs); }, kept, second_run);
}

}  // namespace

Tensor checkpoint(Module& owner, const Function& function, const std::vector<Tensor>& inputs) {
  return checkpoint_of({&owner}, function, inputs);
}

Tensor checkpoint(Module& module, const Tensor& x) {
  return checkpoint(module, [&module](const std::vector<Tensor>& inputs) { return module(inputs[0]); }, {x});
}

Tensor checkpoint_sequential(Sequential& layers, std::int64_t segments, const Tensor& x) {
  if (segments < 1 || segments > layers.size()) {
    fail("checkpoint_sequential: {} layers make from 1 to {} segments, not {}", layers.size(), layers.size(), segments);
  }
  Tensor y = x;
  for (std::int64_t segment = 0, next = 0; segment < segments; ++segment) {
    std::vector<Module*> part;
    while (next < (segment + 1) * layers.size() / segments) part.push_back(&layers[next++]);
    const auto run = [part](const std::vector<Tensor>& inputs) { return run_layers(part, inputs[0]); };
    y = segment + 1 < segments ? checkpoint_of(part, run, {y}) : run_layers(part, std::move(y));
  }
  return y;
}

}  // namespace voxgrad
