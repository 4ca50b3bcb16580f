// The parts of `Module::operator()`, for code that runs a module's work in another way.
#pragma once
#include <optional>
#include <voxgrad/module.hpp>
#include <voxgrad/name_scope.hpp>

#include "observer.hpp"

namespace voxgrad {

/// While it lives, ops run in the module's name, which tapes, profiles and errors give.
class ModuleCall {
 public:
  /// Throws if the running module may not call this one.
  explicit ModuleCall(const Module& module);
  ~ModuleCall();
  ModuleCall(const ModuleCall&) = delete;
  ModuleCall& operator=(const ModuleCall&) = delete;

  /// All of `Module::operator()`, with `forward` in the place of the module's own. Its hooks get `x` as the input.
  static Tensor run(Module& module, const Tensor& x, const auto& forward) {
    for_each_observer([&](Observer& observer) {
      if (observer.needs_each_op()) observer.on_enter(module.name(), module.type_name(), module.num_parameters());
    });
    Tensor y;
    {
      const ModuleCall call(module);
      y = forward();
    }
    y = after_forward_hooks(module, x, std::move(y));
    for_each_observer([&](Observer& observer) { observer.on_leave(y); });
    return y;
  }

  static bool has_forward_hooks(const Module& module);
  /// Passes the module's result through its forward hooks.
  static Tensor after_forward_hooks(Module& module, const Tensor& x, Tensor y);

 private:
  const Module* outer_;
  std::optional<NameScope> scope_;
};

}  // namespace voxgrad
