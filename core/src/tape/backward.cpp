// The backward half of the tape. Entries stand in the order they ran, so by the time a reverse walk reaches one,
// every use of its outputs has been passed and their gradients are complete. That is all of the chain rule.
#include <algorithm>
#include <voxgrad/tape.hpp>

#include "checks.hpp"
#include "kernels/copy.hpp"
#include "layout.hpp"
#include "op_timing.hpp"
#include "tape/anomaly_check.hpp"
#include "tape/recording.hpp"

namespace voxgrad {
namespace {

thread_local int hooks_running = 0;

struct RunningHook {
  RunningHook() { ++hooks_running; }
  ~RunningHook() { --hooks_running; }
};

bool may_overwrite(const Tensor& tensor) { return TensorImpl::is_sole_owner(tensor) && is_dense(tensor); }

/// sum += part, in a buffer that nobody else can see. `sum` may be undefined.
void accumulate(Tensor& sum, Tensor part) {
  if (!sum.defined()) {
    sum = std::move(part);
    return;
  }
  if (!may_overwrite(sum)) std::swap(sum, part);
  if (!may_overwrite(sum)) sum = sum.clone();
  kernels::add_into(sum, part);
}

/// A leaf's gradient is its own, and lies in memory as the leaf does.
void deliver(const Tensor& leaf, Tensor gradient) {
  Tensor& grad = TensorImpl::of(leaf).grad;
  accumulate(grad, std::move(gradient));
  if (!TensorImpl::is_sole_owner(grad) || !is_dense(grad, memory_order(leaf))) leaf.set_grad(grad);
}

template <class List>
auto& checked_item(List& list, std::int64_t i, const TapeEntry& entry, std::string_view what) {
  if (i < 0 || i >= std::ssize(list)) {
    fail("{}: its backward hook asked for {} {}, but there are {}", entry.name, what, i, list.size());
  }
  return list[i];
}

void check_gradient(const std::string& who, const Tensor& gradient, const TapeValue& value) {
  check_shape(who, "the gradient", gradient, value.shape);
  check_dtype(who, "the gradient", gradient, value.dtype);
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
  check_defined("backward", "the result", y);
  if (recording_->has_run)
    fail("backward: it runs once a tape; make a new Tape for each step, and sum several losses first");
  if (TensorImpl::of(y).tape != recording_->serial) {
    fail(
        "backward: this tape did not record the result, of shape {}; make the Tape before the forward pass, and start "
        "from "
        "something that requires a gradient",
        to_string(y.shape()));
  }
  const std::int64_t root = recording_->id_of("backward", y);
  check_gradient("backward", dy, recording_->values[root]);
  recording_->backward(root, dy);
}

void Tape::watch(Watcher watcher) { recording_->watcher = std::move(watcher); }

void Recording::backward(std::int64_t root, const Tensor& dy) {
  const std::vector<bool> wanted = entries_behind(root);
  for (std::int64_t index = 0; index < std::ssize(entries); ++index) {
    if (wanted[index]) check_saved(index);
  }

  has_run = true;
  const NoGrad unrecorded;
  const RunningHook running;
  slots[root].grad = dy.detach();
  for (std::int64_t index = std::ssize(entries) - 1; index >= 0; --index) {
    if (wanted[index]) run(index);
    steps[index] = {};
  }
  for (std::int64_t id = 0; id < std::ssize(slots); ++id) {
    if (slots[id].leaf.defined() && slots[id].grad.defined()) deliver(slots[id].leaf, take_gradient(id));
  }
}

bool Recording::is_in_backward() { return hooks_running > 0; }

/// Which entries `root` depends on.
std::vector<bool> Recording::entries_behind(std::int64_t root) const {
  std::vector<bool> reached(values.size());
  std::vector<bool> wanted(entries.size());
  reached[root] = true;
  for (std::int64_t index = std::ssize(entries) - 1; index >= 0; --index) {
    wanted[index] = std::ranges::any_of(entries[index].outputs, [&](std::int64_t id) -> bool { return reached[id]; });
    for (const std::int64_t id : entries[index].inputs) {
      if (wanted[index] && id >= 0) reached[id] = true;
    }
  }
  return wanted;
}

void Recording::check_saved(std::int64_t index) const {
  const Step& step = steps[index];
  for (std::size_t i = 0; i < step.saved.size(); ++i) {
    if (!step.saved[i].defined() || TensorImpl::of(step.saved[i]).storage->version == step.versions[i]) continue;
    fail(
        "backward: tensor {} has changed since {} saved it; step the optimizer after backward, and read buffers "
        "with data<const T>()",
        to_string(step.saved[i].shape()), anomaly::describe(entries[index].name, entries[index].scope));
  }
}

/// Calls one entry's hook, and adds what it gives to its inputs' gradients.
void Recording::run(std::int64_t index) {
  const TapeEntry& entry = entries[index];
  if (std::ranges::none_of(entry.outputs, [&](std::int64_t id) { return slots[id].grad.defined(); })) return;

  Backward back(*this, entry);
  back.saved_ = std::move(steps[index].saved);
  back.dx_.resize(entry.inputs.size());
  for (const std::int64_t id : entry.outputs) {
    back.dy_.push_back(slots[id].grad.defined() ? take_gradient(id) : zeros(values[id].shape, values[id].dtype));
  }

  const double start = profile::now();
  steps[index].hook(back);
  anomaly::check_backward(entry, back.dy_, back.dx_);
  if (watcher) watcher(entry, back.dy_, back.dx_);
  const double bytes = profile::bytes_of(back.saved_) + profile::bytes_of(back.dy_) + profile::bytes_of(back.dx_);

  back.saved_.clear();
  back.dy_.clear();  // so that a dy that was passed straight on has one owner again
  for (std::size_t i = 0; i < entry.inputs.size(); ++i) {
    if (back.dx_[i].defined()) accumulate(slots[entry.inputs[i]].grad, std::move(back.dx_[i]));
  }
  profile::count(entry.name, entry.scope, /*backward=*/true, start, bytes);
}

/// A value's finished gradient, once the hooks on its tensor have had their say.
Tensor Recording::take_gradient(std::int64_t id) {
  Slot& slot = slots[id];
  Tensor gradient = std::exchange(slot.grad, {});
  for (const auto& hook : GradientHooks(slot.leaf.defined() ? TensorImpl::of(slot.leaf).hooks : slot.hooks)) {
    const Tensor::GradientHook call = *hook;  // a copy, because a hook may remove itself
    const Tensor changed = call ? call(gradient) : Tensor();
    if (!changed.defined()) continue;
    check_gradient("register_hook", changed, values[id]);
    gradient = changed.detach();
  }
  if (gradient.numel() <= TapeValue::max_elements) values[id].grad_elements = gradient.to_vector<double>();
  return gradient;
}

const Tensor& Backward::dy(std::int64_t i) const { return checked_item(dy_, i, entry_, "the gradient of output"); }

const Tensor& Backward::saved(std::int64_t i) const { return checked_item(saved_, i, entry_, "saved tensor"); }

bool Backward::needs(std::int64_t i) const {
  const std::int64_t id = checked_item(entry_.inputs, i, entry_, "input");
  return id >= 0 && recording_.values[id].requires_grad;
}

void Backward::give(std::int64_t i, Tensor gradient) {
  if (!needs(i)) return;
  check_gradient(fmt::format("{}, input {}", entry_.name, i), gradient, recording_.values[entry_.inputs[i]]);
  accumulate(dx_[i], std::exchange(gradient, {}).detach());
}

}  // namespace voxgrad
