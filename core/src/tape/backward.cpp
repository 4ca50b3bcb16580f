// The backward half of the tape. Entries stand in the order they ran, so by the time a reverse walk reaches one,
// every use of its outputs has been passed and their gradients are complete. That is all of the chain rule.
#include <algorithm>
#include <voxgrad/tape.hpp>

#include "checks.hpp"
#include "kernels/copy.hpp"
#include "layout.hpp"
#include "observer.hpp"
#include "tape/backward_pass.hpp"

namespace voxgrad {

/// Adds a gradient to a leaf's `grad()`, which shares its memory with no other tensor, and is laid out like the leaf.
static void deliver(const BackwardPass& pass, const Tensor& leaf, Tensor gradient) {
  Tensor& grad = TensorImpl::of(leaf).grad;
  if (grad.defined()) grad = grad.to(leaf.dtype());  // a GradScaler may have widened it
  pass.accumulate(grad, std::move(gradient));
  if (!TensorImpl::is_sole_owner(grad) || !is_dense(grad, memory_order(leaf))) leaf.set_grad(grad);  // which copies
}

void Tape::backward(const Tensor& loss) {
  check_loss("backward", loss, "take its sum or mean, or pass its gradient too");
  backward(loss, ones_like(loss));
}

void Tape::backward(const Tensor& y, const Tensor& dy) {
  Recording& tape = *recording_;
  std::vector<bool> needed(tape.values.size());
  for (std::size_t id = 0; id < needed.size(); ++id) needed[id] = tape.values[id].requires_grad;
  const std::int64_t root = checked_root("backward", tape, y, dy, needed);  // y's id, unless a guard throws

  tape.has_run = true;
  const RunningHooks unrecorded(nullptr);  // hooks are written in ops, which must go onto no tape at all
  BackwardPass pass(tape, std::move(needed));
  pass.grads[root] = dy.detach();
  for (std::int64_t index = std::ssize(tape.entries) - 1; index >= 0; --index) {
    pass.run(tape.entries[index], tape.steps[index]);
    tape.steps[index] = {};  // frees what the op saved
  }

  add_zero_second_derivatives(pass, root);  // does nothing unless the loss holds a gradient
  // No entry made the parameters, so their gradients are still here.
  for (std::int64_t id = 0; id < std::ssize(tape.slots); ++id) {
    const Tensor& leaf = tape.slots[id].leaf;
    if (leaf.defined() && pass.grads[id].defined()) deliver(pass, leaf, pass.take_gradient(id));
  }
}

void BackwardPass::run(const TapeEntry& entry, Recording::Step& step) {
  std::vector<Tensor> dy = take_dy(entry);
  std::vector<bool> needs = needs_of(entry);
  if (dy.empty() || std::ranges::count(needs, true) == 0) return;
  std::vector<Tensor> dx = call_hook(entry, step.hook, unpack(entry, step), std::move(dy), std::move(needs));
  for (std::size_t i = 0; i < dx.size(); ++i) {
    if (dx[i].defined()) accumulate(grads[entry.inputs[i]], std::move(dx[i]));
  }
}

/// The gradients of an entry's outputs, with zeros for those that nothing used. Empty if the loss depends on none.
std::vector<Tensor> BackwardPass::take_dy(const TapeEntry& entry) {
  if (std::ranges::none_of(entry.outputs, [&](std::int64_t id) { return grads[id].defined(); })) return {};
  std::vector<Tensor> dy;
  dy.reserve(entry.outputs.size());
  for (const std::int64_t id : entry.outputs) {
    dy.push_back(grads[id].defined() ? take_gradient(id) : zeros(tape.values[id].shape, tape.values[id].dtype));
  }
  return dy;
}

/// A value's finished gradient. The pass lets go of it, so that its memory is freed once it has been used.
/// Functions that a user gave to `register_hook`, which are not the ops' hooks, may change it first.
Tensor BackwardPass::take_gradient(std::int64_t id) {
  Tensor gradient = std::exchange(grads[id], {});
  return gradient.defined() ? after_registered_hooks(*this, id, std::move(gradient)) : gradient;
}

/// For each input of an entry, whether it wants a gradient. An input that was left out has the id -1.
std::vector<bool> BackwardPass::needs_of(const TapeEntry& entry) const {
  std::vector<bool> needs(entry.inputs.size());
  for (std::size_t i = 0; i < needs.size(); ++i) needs[i] = entry.inputs[i] >= 0 && needed[entry.inputs[i]];
  return needs;
}

/// Returns the gradient that the hook gave for each input, through `Backward::give`.
std::vector<Tensor> BackwardPass::call_hook(const TapeEntry& entry, const BackwardHook& hook, std::vector<Tensor> saved,
                                            std::vector<Tensor> dy, std::vector<bool> needs) const {
  Backward back(*this, entry);
  back.saved_ = std::move(saved);
  // A built-in hook may overwrite a dy that nothing else holds. So whoever watches it keeps hold of that.
  const std::vector<Tensor> watched = tape.watcher || !may_fuse() ? dy : std::vector<Tensor>();
  back.dy_ = std::move(dy);
  back.needs_ = std::move(needs);
  back.dx_.resize(entry.inputs.size());
  announce_begin();  // to observers, as in `record`
  hook(back);
  announce({entry, back.saved_, back.dy_, back.dx_}, tape.watcher);
  return std::move(back.dx_);
}

/// sum += part, for a value that was used more than once. `sum` is undefined before the first part.
void BackwardPass::accumulate(Tensor& sum, Tensor part) const {
  if (!sum.defined()) {
    sum = std::move(part);
    return;
  }
  // A hook may give one tensor to several inputs, as that of `+` does, so add into a buffer that nobody else can see.
  if (!may_overwrite(sum)) std::swap(sum, part);
  if (!may_overwrite(sum)) sum = sum.clone();
  kernels::add_into(sum, part);
}

bool may_overwrite(const Tensor& gradient) { return TensorImpl::is_sole_owner(gradient) && is_dense(gradient); }

// ---- What a hook sees

static std::int64_t checked_index(std::int64_t i, std::int64_t count, const TapeEntry& entry, std::string_view what) {
  if (i < 0 || i >= count) fail("{}: its backward hook asked for {} {}, but there are {}", entry.name, what, i, count);
  return i;
}

const Tensor& Backward::dy(std::int64_t i) const {
  return dy_[checked_index(i, std::ssize(dy_), entry_, "the gradient of output")];
}

const Tensor& Backward::saved(std::int64_t i) const {
  return saved_[checked_index(i, std::ssize(saved_), entry_, "saved tensor")];
}

bool Backward::needs(std::int64_t i) const { return needs_[checked_index(i, std::ssize(needs_), entry_, "input")]; }

/// True only under `Tape::grad` with `create_graph`, when the backward pass itself goes onto the tape.
bool Backward::is_recorded() const { return pass_.is_recorded(); }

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
