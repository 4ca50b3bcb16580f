#include <voxgrad/activation_checkpoint.hpp>
#include <voxgrad/tape.hpp>

#include "fail.hpp"
#include "module/call_observer.hpp"
#include "module/run_state.hpp"

namespace voxgrad {
namespace {

using Function = std::function<Tensor(const std::vector<Tensor>&)>;

// Runs the function again on a tape of its own, whose backward adds straight into the parameters' gradients.
void replay(const Function& function, std::int64_t input_count, Backward& back) {
  std::vector<Tensor> inputs(input_count);
  for (std::int64_t i = 0; i < input_count; ++i) {
    if (back.saved(i).defined()) inputs[i] = back.saved(i).detach().set_requires_grad(back.needs(i));
  }
  Tape tape;
  // Backward starts from a stand-in that hands dy to the result, so the result's own memory is free by then.
  const Tensor start = record("checkpoint_result", {function(inputs)}, zeros({}), {.saved = {back.dy()}},
                              [](Backward& result) { result.give(0, result.saved(0)); });
  if (!start.requires_grad()) return;
  tape.backward(start);
  for (std::int64_t i = 0; i < input_count; ++i) {
    if (back.needs(i) && inputs[i].grad().defined()) back.give(i, inputs[i].grad());
  }
}

Tensor run_unrecorded(const Function& function, const std::vector<Tensor>& inputs) {
  const NoGrad unrecorded;
  return function(inputs);
}

Tensor run_layers(Sequential& layers, std::int64_t begin, std::int64_t end, Tensor y) {
  for (std::int64_t i = begin; i < end; ++i) y = layers[i](y);
  return y;
}

}  // namespace

Tensor checkpoint(Module& owner, const Function& function, const std::vector<Tensor>& inputs) {
  // Without a tape there is nothing to save. And a summary, which observes calls, reads the ops off its tape.
  if (!is_grad_enabled() || CallObserver::current != nullptr) return function(inputs);

  const RunState before(owner);
  const Tensor y = run_unrecorded(function, inputs);

  // The parameters count as inputs, so the entry is made even if nothing else needs a gradient. They are saved, so
  // the tape notices if they change before the second run.
  std::vector<Tensor> operands = inputs;
  for (const Tensor& parameter : owner.parameters()) operands.push_back(parameter);
  return record("checkpoint", operands, y, {.saved = operands},
                [&owner, function, before, input_count = std::ssize(inputs)](Backward& back) {
                  const KeepRunState now(owner);
                  before.restore();
                  replay(function, input_count, back);
                });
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
