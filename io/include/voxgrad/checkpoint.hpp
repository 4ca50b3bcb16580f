// Everything that a run needs to go on, in one safetensors file:
//
//   save_checkpoint("run.safetensors", {{"model", net.state_dict()}, {"optimizer", sgd.state_dict()}});
//   net.load_state_dict(load_checkpoint("run.safetensors").at("model"));
#pragma once
#include <filesystem>
#include <map>
#include <string>
#include <voxgrad/safetensors.hpp>

namespace voxgrad {

struct Checkpoint {
  std::map<std::string, StateDict> parts = {};
  Metadata metadata = {};

  /// One part. If it is missing, the error lists those that are there.
  const StateDict& at(const std::string& part) const;
};

/// Saves atomically, with a format version. A part's name holds no '/', and no metadata key starts with "voxgrad.".
void save_checkpoint(const std::filesystem::path& path, const std::map<std::string, StateDict>& parts,
                     const Metadata& metadata = {});

/// Opens a checkpoint of this release or any earlier one.
Checkpoint load_checkpoint(const std::filesystem::path& path);

}  // namespace voxgrad
