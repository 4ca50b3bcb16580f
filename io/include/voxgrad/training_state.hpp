#pragma once
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>
#include <voxgrad/safetensors.hpp>

namespace voxgrad {

/// The objects that make up a run, listed once, so that what is saved and what is loaded cannot drift apart:
///
///   const TrainingState run{{"model", net}, {"optimizer", sgd}, {"generator", default_generator()}};
///   if (std::filesystem::exists(path)) run.load(path);
///   ...
///   run.save(path);
class TrainingState {
 public:
  /// A name, and anything that has `state_dict()` and `load_state_dict()`. The object must outlive the TrainingState.
  class Part {
   public:
    template <class Stateful>
    Part(std::string name, Stateful& object)
        : name_(std::move(name)),
          get_([&object] { return object.state_dict(); }),
          set_([&object](const StateDict& state) { object.load_state_dict(state); }) {}

   private:
    friend class TrainingState;
    std::string name_;
    std::function<StateDict()> get_;
    std::function<void(const StateDict&)> set_;
  };

  TrainingState(std::initializer_list<Part> parts);

  /// Writes one checkpoint file, atomically.
  void save(const std::filesystem::path& path, const Metadata& metadata = {}) const;
  /// Loads every part and returns the metadata, or else lists all that does not fit and changes no part. The file may
  /// hold more parts than these.
  Metadata load(const std::filesystem::path& path) const;

 private:
  std::vector<Part> parts_;
};

}  // namespace voxgrad
