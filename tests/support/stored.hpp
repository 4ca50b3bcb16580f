#pragma once
#include <string>
#include <voxgrad/safetensors.hpp>

/// The tensors whose names start with `prefix` in tests/expected/`file`.safetensors, named without it.
inline voxgrad::StateDict stored_below(const std::string& file, const std::string& prefix) {
  voxgrad::StateDict part;
  for (const auto& [key, value] :
       voxgrad::load_safetensors(VOXGRAD_SOURCE_DIR "/tests/expected/" + file + ".safetensors")) {
    if (key.starts_with(prefix)) part[key.substr(prefix.size())] = value;
  }
  return part;
}
