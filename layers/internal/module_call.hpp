// The parts of `Module::operator()`, for code that runs a module's work in another way.
#pragma once
#include <optional>
#include <voxgrad/module.hpp>
#include <voxgrad/name_scope.hpp>

namespace voxgrad {

/// While it lives, ops run in the module's name, which tapes, profiles and errors give.
class ModuleCall {
 public:
  /// Throws if the running module may not call this one.
  explicit ModuleCall(const Module& module);
  ~ModuleCall();
  ModuleCall(const ModuleCall&) = delete;
  ModuleCall& operator=(const ModuleCall&) = delete;

  static bool has_forward_hooks(const Module& module);
  /// Passes the module's result through its forward hooks.
  static Tensor after_forward_hooks(Module& module, const Tensor& x, Tensor y);

 private:
  const Module* outer_;
  std::optional<NameScope> scope_;
};

}  // namespace voxgrad
