#include <set>
#include <voxgrad/checkpoint.hpp>
#include <voxgrad/training_state.hpp>

#include "fail.hpp"

namespace voxgrad {

TrainingState::TrainingState(std::initializer_list<Part> parts) : parts_(parts) {
  std::set<std::string> names;
  for (const Part& part : parts_) {
    if (!names.insert(part.name_).second) fail("TrainingState: two parts are named \"{}\"", part.name_);
  }
}

void TrainingState::save(const std::filesystem::path& path, const Metadata& metadata) const {
  std::map<std::string, StateDict> states;
  for (const Part& part : parts_) states[part.name_] = part.get_();
  save_checkpoint(path, states, metadata);
}

// Each part loads whole or not at all, but a later one may refuse after an earlier one has loaded. So keep copies.
Metadata TrainingState::load(const std::filesystem::path& path) const {
  const Checkpoint file = load_checkpoint(path);
  std::map<std::string, StateDict> before;
  for (const Part& part : parts_) {
    for (const auto& [key, tensor] : part.get_()) before[part.name_][key] = tensor.detach().clone();
  }

  std::string problems;
  for (const Part& part : parts_) {
    try {
      part.set_(file.at(part.name_));
    } catch (const std::exception& error) {
      problems += fmt::format("\npart \"{}\": {}", part.name_, error.what());
    }
  }
  if (problems.empty()) return file.metadata;

  for (const Part& part : parts_) part.set_(before[part.name_]);
  fail("{}: this checkpoint does not fit the run, so no part was loaded{}", path.string(), problems);
}

}  // namespace voxgrad
