// Calling a module: its name, its hooks, and the check that it belongs to the network that calls it.
#include "module_call.hpp"

#include <algorithm>
#include <voxgrad/norm_layers.hpp>
#include <voxgrad/op_layers.hpp>

#include "fail.hpp"
#include "observer.hpp"

namespace voxgrad {
namespace {

thread_local const Module* running_module = nullptr;

/// Whether it is trained, or would behave otherwise after `eval()`.
bool needs_a_parent(const Module& module) {
  const bool has_modes =
      dynamic_cast<const Dropout*>(&module) != nullptr || dynamic_cast<const BatchNormNd*>(&module) != nullptr;
  return (has_modes && module.is_training()) || module.num_parameters() > 0;
}

/// A function that only wraps a network has nothing to train or to save.
bool is_bare_lambda(const Module& module) {
  return module.name().empty() && dynamic_cast<const Lambda*>(&module) != nullptr;
}

/// The first of `module` and the modules below it that needs a parent, or null.
const Module* first_in_need(const Module& module) {
  if (needs_a_parent(module)) return &module;
  for (const auto& [name, child] : module.named_children()) {
    if (const Module* const found = first_in_need(*child)) return found;
  }
  return nullptr;
}

}  // namespace

Tensor Module::operator()(const Tensor& x) {
  return ModuleCall::run(*this, x, [&] { return forward(x); });
}

ModuleCall::ModuleCall(const Module& module) : outer_(running_module) {
  // C++ cannot register a member by itself, as Python does, and a network with a forgotten layer still learns a little.
  const bool is_stranger =
      outer_ != nullptr && module.network_ != outer_->network_ && module.network_ != Module::standalone;
  if (is_stranger && !is_bare_lambda(*outer_) && first_in_need(module) != nullptr) {
    fail(
        "{} calls a {} that was never add()ed to its network, so parameters(), state_dict() and eval() would miss "
        "that. "
        "Add it, or the container that holds it; if it is a network of its own, call set_standalone() on that",
        outer_->type_name(), module.type_name());
  }
  // Scopes nest, so a call adds the part of its module's path that the running module has not added already. That is
  // usually one name, but a list between the two is never called: "encoder.0".
  const std::string& path = module.name();
  const bool is_below = outer_ != nullptr && path.starts_with(outer_->name() + ".");
  if (!path.empty()) scope_.emplace(is_below ? path.substr(outer_->name().size() + 1) : path);
  running_module = &module;
}

ModuleCall::~ModuleCall() { running_module = outer_; }

std::function<void()> Module::register_forward_hook(ForwardHook hook) {
  std::erase_if(forward_hooks_, [](const auto& old) { return !*old; });
  forward_hooks_.push_back(std::make_shared<ForwardHook>(std::move(hook)));
  return [registered = std::weak_ptr(forward_hooks_.back())] {
    if (const auto alive = registered.lock()) *alive = nullptr;
  };
}

bool ModuleCall::has_forward_hooks(const Module& module) {
  return std::ranges::any_of(module.forward_hooks_, [](const auto& hook) { return *hook != nullptr; });
}

Tensor ModuleCall::after_forward_hooks(Module& module, const Tensor& x, Tensor y) {
  if (module.forward_hooks_.empty()) return y;
  struct Outside {  // a hook is no part of the network, and may call any other
    const Module* caller = std::exchange(running_module, nullptr);
    ~Outside() { running_module = caller; }
  } const outside;
  for (const auto& hook : std::vector(module.forward_hooks_)) {
    const Module::ForwardHook call = *hook;  // a copy, because a hook may remove itself
    const Tensor replacement = call ? call(module, x, y) : Tensor();
    if (replacement.defined()) y = replacement;
  }
  return y;
}

}  // namespace voxgrad
