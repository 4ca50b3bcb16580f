#pragma once
#include <utility>
#include <vector>
#include <voxgrad/module.hpp>
#include <voxgrad/random.hpp>

namespace voxgrad {

/// A copy of all that a forward pass reads or changes, apart from its inputs and the parameters: the modules' modes,
/// their buffers, and this thread's generator.
class RunState {
 public:
  explicit RunState(Module& module);
  /// Writes only to what has changed since.
  void restore() const;

 private:
  Generator generator_ = default_generator();
  std::vector<std::pair<Module*, bool>> modes_;
  std::vector<std::pair<Tensor, Tensor>> buffers_;  // each with a copy of its values
};

/// At the end of its scope, puts back the state that it found.
class KeepRunState {
 public:
  explicit KeepRunState(Module& module) : state_(module) {}
  ~KeepRunState() { state_.restore(); }
  KeepRunState(const KeepRunState&) = delete;
  KeepRunState& operator=(const KeepRunState&) = delete;

 private:
  RunState state_;
};

}  // namespace voxgrad
