#include "run_state.hpp"

#include "restoring.hpp"

namespace voxgrad {

RunState::RunState(const std::vector<Module*>& modules) {
  for (Module* module : modules) {
    for (const auto& [name, part] : module->named_modules()) modes_.emplace_back(part, part->is_training());
    for (const Tensor& parameter : module->parameters()) parameters_.emplace_back(parameter, parameter.requires_grad());
    for (const auto& [name, buffer] : module->named_buffers()) buffers_.emplace_back(buffer, buffer.detach().clone());
  }
}

void RunState::restore() const {
  default_generator() = generator_;
  // Parents come before their children, whose modes they set too.
  for (const auto& [module, training] : modes_) {
    if (module->is_training() != training) module->train(training);
  }
  for (const auto& [parameter, wanted] : parameters_) {
    if (parameter.requires_grad() != wanted) parameter.set_requires_grad(wanted);
  }
  for (auto [buffer, values] : buffers_) {
    if (buffer.to_vector<double>() != values.to_vector<double>()) buffer.copy_(values);
  }
}

void keeping_run_state(const std::vector<Module*>& modules, const std::function<void()>& work) {
  const RunState state(modules);
  restoring(work, [&] { state.restore(); });
}

}  // namespace voxgrad
