// Tensor::register_hook: a user's function that sees a gradient during backward, and may replace it.
#include "fail.hpp"
#include "tape/backward_pass.hpp"
#include "tape/tape_print.hpp"

namespace voxgrad {

std::function<void()> Tensor::register_hook(GradientHook hook) const {
  if (is_grad_enabled() && Recording::current()->notes.is_rerun) return [] {};  // the first run has registered it
  Recording* const recording = Recording::that_made(*this);
  if (recording == nullptr && !TensorImpl::of(*this).collects_grad) {
    fail("register_hook: tensor {} is neither a leaf that requires a gradient nor a result on a live tape",
         to_string(shape()));
  }
  GradientHooks& hooks = recording != nullptr ? recording->slots[impl_->id].hooks : impl_->hooks;
  std::erase_if(hooks, [](const auto& old) { return !*old; });
  hooks.push_back(std::make_shared<GradientHook>(std::move(hook)));
  return [registered = std::weak_ptr(hooks.back())] {
    if (const auto alive = registered.lock()) *alive = nullptr;
  };
}

Tensor after_registered_hooks(const BackwardPass& pass, std::int64_t id, Tensor gradient) {
  const Recording::Slot& slot = pass.tape.slots[id];
  for (const auto& hook : GradientHooks(slot.leaf.defined() ? TensorImpl::of(slot.leaf).hooks : slot.hooks)) {
    const Tensor::GradientHook call = *hook;  // a copy, because a hook may remove itself
    if (!call) continue;
    if (!may_overwrite(gradient)) gradient = gradient.clone();  // if the hook writes to it, no other value may notice
    const Tensor changed = call(gradient);
    if (!changed.defined()) continue;
    check_gradient("register_hook", changed, pass.tape.values[id]);
    gradient = pass.is_recorded() ? changed : changed.detach();
  }
  if (pass.tape.has_run) pass.tape.values[id].grad_elements = elements_to_show(gradient);
  return gradient;
}

}  // namespace voxgrad
