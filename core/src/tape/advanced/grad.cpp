// Tape::grad: a backward pass that returns its gradients and leaves the tape as it was. With `create_graph` the hooks
// run while the tape records. Hooks are written in ops, so their results are then recorded values like any other.
#include <algorithm>

#include "checks.hpp"
#include "hook_ops.hpp"
#include "layout.hpp"
#include "tape/backward_pass.hpp"

namespace voxgrad {
namespace {

using Mode = BackwardPass::Mode;

void check_higher_order(const BackwardPass& pass) {
  for (std::size_t index = 0; index < pass.wanted.size(); ++index) {
    const TapeEntry& entry = pass.tape.entries[index];
    if (!pass.wanted[index] || pass.tape.steps[index].higher_order) continue;
    if (std::ranges::count(pass.needs_of(entry), true) == 0) continue;
    fail(
        "grad: create_graph cannot pass through {}, whose hook may not be differentiable; write the hook in ops, and "
        "give record the option {{.higher_order = true}}",
        describe_op(entry.name, entry.scope));
  }
}

std::vector<Tensor> gradients(Recording& tape, const Tensor& y, const std::vector<Tensor>& inputs,
                              const GradOptions& options) {
  const std::int64_t root = tape.checked_root("grad", y);
  if (!options.dy.defined() && y.numel() != 1) {
    fail("grad: expected a result with one element, but got shape {}; take its sum, or pass its gradient as .dy",
         to_string(y.shape()));
  }
  const Tensor dy = options.dy.defined() ? options.dy : ones_like(y);
  check_gradient("grad", dy, tape.values[root]);
  const std::vector<std::int64_t> ids = checked_inputs("grad", tape, inputs);
  BackwardPass pass(tape, root, values_after(tape, ids), options.create_graph ? Mode::CreateGraph : Mode::Repeatable);
  for (std::size_t i = 0; i < ids.size(); ++i) {
    pass.results[ids[i]] = {};
    if (pass.reached[ids[i]] || options.allow_unused) continue;
    fail("grad: the result does not depend on input {}, of shape {}; if that may be so, pass {{.allow_unused = true}}",
         i, to_string(inputs[i].shape()));
  }
  if (options.create_graph) check_higher_order(pass);

  tape.has_recorded_hooks |= options.create_graph;
  const RunningHooks running(options.create_graph ? &tape : nullptr);
  pass.walk(options.create_graph ? dy : dy.detach());
  std::vector<Tensor> found;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    Tensor& gradient = pass.results[ids[i]];
    if (!gradient.defined()) gradient = pass.take_gradient(ids[i]);
    if (!gradient.defined() && pass.reached[ids[i]]) gradient = zeros_like(inputs[i]);
    // The caller gets memory of its own, which it may write to.
    if (gradient.defined() && !options.create_graph && !(TensorImpl::is_sole_owner(gradient) && is_dense(gradient))) {
      gradient = gradient.clone();
    }
    if (gradient.defined() && !options.create_graph) TensorImpl::of(gradient).comes_from_grad = true;
    found.push_back(gradient);
  }
  return found;
}

}  // namespace

std::vector<Tensor> Tape::grad(const Tensor& y, const std::vector<Tensor>& inputs, const GradOptions& options) {
  return gradients(*recording_, y, inputs, options);
}

std::vector<std::int64_t> checked_inputs(const std::string& who, Recording& tape, const std::vector<Tensor>& inputs) {
  std::vector<std::int64_t> ids;
  for (const Tensor& input : inputs) {
    check_defined(who, fmt::format("input {}", ids.size()), input);
    if (TensorImpl::of(input).tape != tape.serial && !TensorImpl::of(input).collects_grad) {
      fail(
          "{}: input {}, of shape {}, is neither a leaf that requires a gradient nor a result on this tape; call "
          "set_requires_grad() before the forward pass",
          who, ids.size(), to_string(input.shape()));
    }
    ids.push_back(tape.id_of(who, input));
  }
  return ids;
}

std::vector<bool> values_after(const Recording& tape, const std::vector<std::int64_t>& ids) {
  std::vector<bool> after(tape.values.size());
  for (const std::int64_t id : ids) after[id] = true;
  for (const TapeEntry& entry : tape.entries) {
    if (std::ranges::none_of(entry.inputs, [&](std::int64_t id) { return id >= 0 && after[id]; })) continue;
    for (const std::int64_t id : entry.outputs) after[id] = tape.values[id].requires_grad;
  }
  return after;
}

Tensor recorded_gradient(const std::function<Tensor(const Tensor& x)>& f, const Tensor& x, const Tensor& dy) {
  const Tensor view = x.expand(x.shape());  // a value of its own, so that the hooks registered on x do not run
  return gradients(*Recording::current(), f(view), {view}, {.dy = dy, .create_graph = true})[0];
}

Tensor BackwardPass::as_input(const Backward& back, std::int64_t i, const Tensor& values) {
  return back.pass_.tape.as_value(values, back.entry_.inputs[i]);
}

Tensor as_input(const Backward& back, std::int64_t i, const Tensor& values) {
  return BackwardPass::as_input(back, i, values);
}

}  // namespace voxgrad
