// A module's numbers: saving, loading and converting them.
#include <voxgrad/module.hpp>

#include "fail.hpp"
#include "state.hpp"

namespace voxgrad {

StateDict Module::state_dict() const {
  StateDict state;
  for (const Found& found : slots()) state[found.name] = found.slot->value.detach();
  return state;
}

IncompatibleKeys Module::load_state_dict(const StateDict& state, const LoadStateOptions& options) {
  StateMismatches mismatches = compare_state(state_dict(), state);
  IncompatibleKeys passed_over;
  if (!options.strict) {
    passed_over = {std::exchange(mismatches.missing, {}), std::exchange(mismatches.unexpected, {})};
  }

  std::vector<std::pair<Tensor, Tensor>> copies;
  for (const Found& found : slots()) {
    const Tensor& own = found.slot->value;
    const auto given = state.find(found.name);
    if (given == state.end() || !given->second.defined() || given->second.shape() != own.shape()) continue;
    if (found.slot->role != Role::Constant) {
      copies.emplace_back(own, given->second);
    } else if (given->second.to_vector<double>() != own.to_vector<double>()) {
      mismatches.wrong.push_back(fmt::format("\"{}\" differs: the weights come from a {} that is wired another way",
                                             found.name, found.owner->type_name()));
    }
  }
  mismatches.refuse_any(type_name());

  for (auto& [own, given] : copies) own.copy_(given.detach());
  return passed_over;
}

Module& Module::to(DType dtype) {
  if (!is_floating_point(dtype))
    fail("{}::to: expected a float such as float32, but got {}", type_name(), to_string(dtype));
  for (const Found& found : slots()) {
    if (is_floating_point(found.slot->value.dtype())) convert_in_place(found.slot->value, dtype);
  }
  return *this;
}

}  // namespace voxgrad
