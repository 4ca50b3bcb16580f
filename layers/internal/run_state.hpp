#pragma once
#include <functional>
#include <utility>
#include <vector>
#include <voxgrad/module.hpp>
#include <voxgrad/random.hpp>

namespace voxgrad {

/// A copy of all that a forward pass reads or changes, apart from its inputs and the parameters' values: the modules'
/// modes, their buffers, which parameters are frozen, and this thread's generator.
class RunState {
 public:
  explicit RunState(const std::vector<Module*>& modules);
  /// Writes only to what has changed since.
  void restore() const;

 private:
  Generator generator_ = default_generator();
  std::vector<std::pair<Module*, bool>> modes_;
  std::vector<std::pair<Tensor, bool>> parameters_;  // each with whether it requires a gradient
  std::vector<std::pair<Tensor, Tensor>> buffers_;   // each with a copy of its values
};

/// Runs `work`, and then puts the modules' run state back, also if `work` throws.
void keeping_run_state(const std::vector<Module*>& modules, const std::function<void()>& work);

}  // namespace voxgrad
