// Tape::grad: a backward pass that returns its gradients and leaves the tape as it was. With `create_graph` the hooks
// run while the tape records. Hooks are written in ops, so their results are then recorded values like any other.
#include <algorithm>

#include "checks.hpp"
#include "hook_ops.hpp"
#include "kernels/copy.hpp"
#include "op_descriptor.hpp"
#include "tape/backward_pass.hpp"

namespace voxgrad {
namespace {

constexpr OpDescriptor add_gradients_op = {"add", Batch::Elementwise, Window::Voxel, LinearIn::All};

/// A new handle to `tensor` that the tape takes to be value `id`.
Tensor as_value(const Recording& tape, const Tensor& tensor, std::int64_t id) {
  Tensor handle = tensor.detach();
  if (tape.values[id].requires_grad) {
    TensorImpl::of(handle).tape = tape.serial;
    TensorImpl::of(handle).id = id;
  }
  return handle;
}

class GradPass : public BackwardPass {
 public:
  GradPass(Recording& recording, const std::vector<std::int64_t>& ids, bool create_graph)
      : BackwardPass(recording, values_after(recording, ids)), create_graph_(create_graph) {
    for (const std::int64_t id : ids) results[id] = {};
  }

  bool is_recorded() const override { return create_graph_; }

  std::vector<Tensor> unpack(const TapeEntry& entry, Recording::Step& step) override {
    std::vector<Tensor> saved = step.saved->unpack(entry);
    for (std::size_t i = 0; create_graph_ && i < saved.size(); ++i) {
      if (step.saved_ids[i] >= 0) saved[i] = as_value(tape, saved[i], step.saved_ids[i]);
    }
    return saved;
  }

  void accumulate(Tensor& sum, Tensor part) const override {
    if (!create_graph_ || !sum.defined()) return BackwardPass::accumulate(sum, std::move(part));
    const Tensor total = sum.detach().clone();
    kernels::add_into(total, part);
    sum = record(add_gradients_op, {sum, part}, total, {}, [](Backward& back) {
      back.give(0, back.dy());
      back.give(1, back.dy());
    });
  }

  Tensor take_gradient(std::int64_t id) override {
    Tensor gradient = BackwardPass::take_gradient(id);
    if (results.contains(id) && gradient.defined()) results[id] = gradient;
    return gradient;
  }

  std::unordered_map<std::int64_t, Tensor> results;  // the finished gradients that were asked for, by id

 private:
  bool create_graph_;
};

void check_higher_order(const BackwardPass& pass, const std::vector<bool>& reached) {
  for (std::size_t index = 0; index < pass.tape.entries.size(); ++index) {
    const TapeEntry& entry = pass.tape.entries[index];
    if (pass.tape.steps[index].higher_order || std::ranges::count(pass.needs_of(entry), true) == 0) continue;
    if (std::ranges::none_of(entry.outputs, [&](std::int64_t id) -> bool { return reached[id]; })) continue;
    fail(
        "grad: create_graph cannot pass through {}, whose hook may not be differentiable; write the hook in ops, and "
        "give record the option {{.higher_order = true}}",
        describe_op(entry));
  }
}

std::vector<Tensor> gradients(Recording& tape, const Tensor& y, const std::vector<Tensor>& inputs,
                              const GradOptions& options) {
  check_recorded("grad", tape, y);
  if (!options.dy.defined()) check_loss("grad", y, "take its sum, or pass its gradient as .dy");
  const Tensor dy = options.dy.defined() ? options.dy : ones_like(y);
  const std::vector<std::int64_t> ids = checked_inputs("grad", tape, inputs);
  GradPass pass(tape, ids, options.create_graph);
  const std::int64_t root = checked_root("grad", tape, y, dy, pass.needed);
  const std::vector<bool> reached = values_before(tape, root);
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (reached[ids[i]] || options.allow_unused) continue;
    fail("grad: the result does not depend on input {}, of shape {}; if that may be so, pass {{.allow_unused = true}}",
         i, to_string(inputs[i].shape()));
  }
  if (options.create_graph) check_higher_order(pass, reached);

  tape.notes.has_recorded_hooks |= options.create_graph;
  const RunningHooks running(options.create_graph ? &tape : nullptr);
  pass.grads[root] = options.create_graph ? dy : dy.detach();
  for (std::int64_t index = std::ssize(tape.entries) - 1; index >= 0; --index) {
    const auto has_gradient = [&](std::int64_t id) { return pass.grads[id].defined(); };
    if (std::ranges::none_of(tape.entries[index].outputs, has_gradient)) continue;
    pass.run(TapeEntry(tape.entries[index]), tape.steps[index]);  // a copy, because a recorded hook makes the list grow
  }

  std::vector<Tensor> found;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    pass.take_gradient(ids[i]);  // a leaf's is still waiting
    Tensor& gradient = pass.results[ids[i]];
    if (!gradient.defined() && reached[ids[i]]) gradient = zeros_like(inputs[i]);
    if (gradient.defined() && !options.create_graph) {
      if (!may_overwrite(gradient)) gradient = gradient.clone();  // the caller gets memory of its own
      TensorImpl::of(gradient).marks.comes_from_grad = true;
    }
    found.push_back(gradient);
  }
  return found;
}

}  // namespace

std::vector<Tensor> Tape::grad(const Tensor& y, const std::vector<Tensor>& inputs, const GradOptions& options) {
  return gradients(*recording_, y, inputs, options);
}

std::vector<bool> values_before(const Recording& tape, std::int64_t root) {
  std::vector<bool> before(tape.values.size());
  before[root] = true;
  for (auto entry = tape.entries.rbegin(); entry != tape.entries.rend(); ++entry) {
    if (std::ranges::none_of(entry->outputs, [&](std::int64_t id) -> bool { return before[id]; })) continue;
    for (const std::int64_t id : entry->inputs) {
      if (id >= 0) before[id] = true;
    }
  }
  return before;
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

void add_zero_second_derivatives(BackwardPass& pass, std::int64_t root) {
  if (!pass.tape.notes.has_recorded_hooks) return;
  const std::vector<bool> reached = values_before(pass.tape, root);
  for (std::size_t id = 0; id < reached.size(); ++id) {
    const Tensor& leaf = pass.tape.slots[id].leaf;
    if (leaf.defined() && reached[id] && !pass.grads[id].defined()) pass.grads[id] = zeros_like(leaf);
  }
}

Tensor recorded_gradient(const std::function<Tensor(const Tensor& x)>& f, const Tensor& x, const Tensor& dy) {
  const Tensor view = x.expand(x.shape());  // a value of its own, so that the hooks registered on x do not run
  return gradients(*Recording::current(), f(view), {view}, {.dy = dy, .create_graph = true})[0];
}

Tensor BackwardPass::as_input(const Backward& back, std::int64_t i, const Tensor& values) {
  return as_value(back.pass_.tape, values, back.entry_.inputs[i]);
}

Tensor as_input(const Backward& back, std::int64_t i, const Tensor& values) {
  return BackwardPass::as_input(back, i, values);
}

}  // namespace voxgrad
