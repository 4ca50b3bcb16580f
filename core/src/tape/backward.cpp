// The backward half of the tape. Entries stand in the order they ran, so by the time a reverse walk reaches one,
// every use of its outputs has been passed and their gradients are complete. That is all of the chain rule.
#include <algorithm>
#include <voxgrad/tape.hpp>

#include "checks.hpp"
#include "kernels/copy.hpp"
#include "layout.hpp"
#include "op_timing.hpp"
#include "tape/backward_pass.hpp"

namespace voxgrad {
namespace {

bool may_overwrite(const Tensor& tensor) { return TensorImpl::is_sole_owner(tensor) && is_dense(tensor); }

/// Adds a gradient to a leaf's `grad()`, which shares its memory with no other tensor, and is laid out like the leaf.
void deliver(const BackwardPass& pass, const Tensor& leaf, Tensor gradient) {
  Tensor& grad = TensorImpl::of(leaf).grad;
  pass.accumulate(grad, std::move(gradient));
  if (!TensorImpl::is_sole_owner(grad) || !is_dense(grad, memory_order(leaf))) leaf.set_grad(grad);
  TensorImpl::of(grad).comes_from_grad = true;
}

void check_index(std::int64_t i, std::size_t count, const TapeEntry& entry, std::string_view what) {
  if (i < 0 || i >= static_cast<std::int64_t>(count)) {
    fail("{}: its backward hook asked for {} {}, but there are {}", entry.name, what, i, count);
  }
}

}  // namespace

void Tape::backward(const Tensor& loss) {
  check_defined("backward", "the loss", loss);
  if (loss.numel() != 1) {
    fail("backward: expected a loss with one element, but got shape {}; take its sum or mean, or pass its gradient too",
         to_string(loss.shape()));
  }
  backward(loss, ones_like(loss));
}

void Tape::backward(const Tensor& y, const Tensor& dy) {
  Recording& tape = *recording_;
  const std::int64_t root = tape.checked_root("backward", y);
  check_gradient("backward", dy, tape.values[root]);
  std::vector<bool> needed(tape.values.size());
  for (std::size_t id = 0; id < needed.size(); ++id) needed[id] = tape.values[id].requires_grad;
  BackwardPass pass(tape, root, std::move(needed), BackwardPass::Mode::Final);

  tape.has_run = true;
  const RunningHooks unrecorded(nullptr);
  pass.walk(dy.detach());
  for (std::int64_t id = 0; id < std::ssize(tape.slots); ++id) {
    const Tensor& leaf = tape.slots[id].leaf;
    if (!leaf.defined() || !pass.reached[id]) continue;
    // A second derivative that is zero, such as ReLU's, is never computed.
    if (tape.has_recorded_hooks && !pass.grads[id].defined()) pass.grads[id] = zeros_like(leaf);
    if (pass.grads[id].defined()) deliver(pass, leaf, pass.take_gradient(id));
  }
}

void Tape::watch(Watcher watcher) { recording_->watcher = std::move(watcher); }

BackwardPass::BackwardPass(Recording& recording, std::int64_t start, std::vector<bool> is_needed, Mode kind)
    : tape(recording),
      mode(kind),
      root(start),
      needed(std::move(is_needed)),
      reached(tape.values.size()),
      wanted(tape.entries.size()),
      grads(tape.values.size()) {
  reached[root] = true;
  for (std::int64_t index = std::ssize(wanted) - 1; index >= 0; --index) {
    const TapeEntry& entry = tape.entries[index];
    if (std::ranges::any_of(entry.outputs, [&](std::int64_t id) -> bool { return reached[id] && needed[id]; })) {
      wanted[index] = true;
    }
    if (!wanted[index]) continue;
    tape.check_entry(index);
    if (tape.steps[index].checkpoint >= 0) wanted[tape.steps[index].checkpoint] = true;
    for (const std::int64_t id : entry.inputs) {
      if (id >= 0) reached[id] = true;
    }
  }
}

void BackwardPass::walk(const Tensor& dy) {
  grads[root] = dy;
  for (std::int64_t index = std::ssize(wanted) - 1; index >= 0; --index) {
    if (wanted[index]) run(index);
    leave(index);
  }
}

void BackwardPass::run(std::int64_t index) {
  std::vector<Tensor> dy = take_dy(tape.entries[index]);
  const TapeEntry entry = tape.entries[index];  // a copy, because a recorded hook makes the list grow
  std::vector<bool> needs = needs_of(entry);
  if (dy.empty() || std::ranges::count(needs, true) == 0) return;
  if (has_run_gradient_hooks_) tape.check_entry(index);  // they may have written to a saved tensor
  tape.restore_saved(index);                             // only inside a checkpoint

  const double start = profile::now();
  Recording::Step& step = tape.steps[index];
  std::vector<Tensor> saved = mode == Mode::Final ? std::move(step.saved) : step.saved;
  for (std::size_t i = 0; mode == Mode::CreateGraph && i < saved.size(); ++i) {
    if (step.saved_ids[i] >= 0) saved[i] = tape.as_value(saved[i], step.saved_ids[i]);
  }
  double bytes = profile::bytes_of(saved) + profile::bytes_of(dy);
  std::vector<Tensor> dx = call_hook(entry, step.hook, std::move(saved), std::move(dy), std::move(needs));
  bytes += profile::bytes_of(dx);
  for (std::size_t i = 0; i < dx.size(); ++i) {
    if (dx[i].defined()) accumulate(grads[entry.inputs[i]], std::move(dx[i]));
  }
  profile::count(entry.name, entry.scope, /*backward=*/true, start, bytes);
}

/// The gradients of an entry's outputs, with zeros for those that nothing used. Empty if nothing used any.
std::vector<Tensor> BackwardPass::take_dy(const TapeEntry& entry) {
  if (std::ranges::none_of(entry.outputs, [&](std::int64_t id) { return grads[id].defined(); })) return {};
  std::vector<Tensor> dy;
  for (const std::int64_t id : Shape(entry.outputs)) {
    dy.push_back(grads[id].defined() ? take_gradient(id) : zeros(tape.values[id].shape, tape.values[id].dtype));
    if (results.contains(id)) results[id] = dy.back();
  }
  return dy;
}

std::vector<bool> BackwardPass::needs_of(const TapeEntry& entry) const {
  std::vector<bool> needs(entry.inputs.size());
  for (std::size_t i = 0; i < needs.size(); ++i) needs[i] = entry.inputs[i] >= 0 && needed[entry.inputs[i]];
  return needs;
}

std::vector<Tensor> BackwardPass::call_hook(const TapeEntry& entry, const BackwardHook& hook, std::vector<Tensor> saved,
                                            std::vector<Tensor> dy, std::vector<bool> needs) const {
  Backward back(*this, entry);
  back.saved_ = std::move(saved);
  back.dy_ = std::move(dy);
  back.needs_ = std::move(needs);
  back.dx_.resize(entry.inputs.size());
  hook(back);
  check_for_anomaly(entry, back.dy_, back.dx_);
  if (tape.watcher) tape.watcher(entry, back.dy_, back.dx_);
  return std::move(back.dx_);
}

void BackwardPass::leave(std::int64_t index) {
  if (mode == Mode::Final) tape.steps[index] = {};
  if (tape.steps[index].checkpoint >= 0) tape.steps[index].saved.clear();
}

void BackwardPass::accumulate(Tensor& sum, Tensor part) const {
  if (!sum.defined()) {
    sum = std::move(part);
  } else if (mode == Mode::CreateGraph) {
    Tensor total = sum.detach().clone();
    kernels::add_into(total, part);
    sum = record("add", {sum, part}, total, {.higher_order = true}, [](Backward& back) {
      back.give(0, back.dy());
      back.give(1, back.dy());
    });
  } else {  // in place, in a buffer that nobody else can see
    if (!may_overwrite(sum)) std::swap(sum, part);
    if (!may_overwrite(sum)) sum = sum.clone();
    kernels::add_into(sum, part);
  }
}

Tensor BackwardPass::take_gradient(std::int64_t id) {
  Tensor gradient = std::exchange(grads[id], {});
  if (!gradient.defined()) return gradient;
  const Recording::Slot& slot = tape.slots[id];
  for (const auto& hook : GradientHooks(slot.leaf.defined() ? TensorImpl::of(slot.leaf).hooks : slot.hooks)) {
    const Tensor::GradientHook call = *hook;  // a copy, because a hook may remove itself
    if (!call) continue;
    has_run_gradient_hooks_ = true;
    if (!may_overwrite(gradient)) gradient = gradient.clone();  // if the hook writes to it, no other value may notice
    const Tensor changed = call(gradient);
    if (!changed.defined()) continue;
    check_gradient("register_hook", changed, tape.values[id]);
    gradient = mode == Mode::CreateGraph ? changed : changed.detach();
  }
  if (mode == Mode::Final && gradient.numel() <= TapeValue::max_elements) {
    tape.values[id].grad_elements = gradient.to_vector<double>();
  }
  return gradient;
}

const Tensor& Backward::dy(std::int64_t i) const {
  check_index(i, dy_.size(), entry_, "the gradient of output");
  return dy_[i];
}

const Tensor& Backward::saved(std::int64_t i) const {
  check_index(i, saved_.size(), entry_, "saved tensor");
  return saved_[i];
}

bool Backward::needs(std::int64_t i) const {
  check_index(i, needs_.size(), entry_, "input");
  return needs_[i];
}

bool Backward::is_recorded() const { return pass_.mode == BackwardPass::Mode::CreateGraph; }

void Backward::give(std::int64_t i, Tensor gradient) {
  if (!needs(i)) return;
  const TapeValue& input = pass_.tape.values[entry_.inputs[i]];
  const bool fits = gradient.defined() && is_floating_point(gradient.dtype()) && gradient.shape() == input.shape;
  if (!fits) check_gradient(fmt::format("{}, input {}", entry_.name, i), gradient, input);
  gradient = gradient.to(input.dtype);
  if (!is_recorded()) gradient = gradient.detach();
  pass_.accumulate(dx_[i], std::move(gradient));
}

}  // namespace voxgrad
