// A checkpoint is a safetensors file whose tensors are named "part/key". docs/formats.md defines it.
#include <string_view>
#include <voxgrad/checkpoint.hpp>

#include "formats/safetensors_file.hpp"

namespace voxgrad {
namespace {

constexpr std::string_view reserved_prefix = "voxgrad.";
constexpr const char* version_key = "voxgrad.checkpoint_version";
constexpr const char* version = "1";
// The metadata name each part too, because a part may have no tensors: plain SGD has no state.
constexpr std::string_view part_prefix = "voxgrad.part.";

}  // namespace

const StateDict& Checkpoint::at(const std::string& part) const {
  if (const auto found = parts.find(part); found != parts.end()) return found->second;
  std::string names;
  for (const auto& [name, state] : parts) names += fmt::format("{}\"{}\"", names.empty() ? "" : ", ", name);
  fail("Checkpoint::at: expected a part named \"{}\", but the checkpoint has {}", part, names.empty() ? "none" : names);
}

void save_checkpoint(const std::filesystem::path& path, const std::map<std::string, StateDict>& parts,
                     const Metadata& metadata) {
  for (const auto& [key, text] : metadata) {
    if (key.starts_with(reserved_prefix)) {
      fail("save_checkpoint: {}: metadata keys that start with \"{}\" are reserved, got \"{}\"", path.string(),
           reserved_prefix, key);
    }
  }
  Metadata all_metadata = metadata;
  all_metadata.emplace(version_key, version);
  StateDict tensors;
  for (const auto& [part, state] : parts) {
    if (part.empty() || part.find('/') != std::string::npos) {
      fail("save_checkpoint: {}: expected a name without '/' for each part, got \"{}\"", path.string(), part);
    }
    all_metadata.emplace(fmt::format("{}{}", part_prefix, part), "");
    for (const auto& [key, tensor] : state) tensors[fmt::format("{}/{}", part, key)] = tensor;
  }
  write_safetensors("save_checkpoint", path, tensors, all_metadata);
}

Checkpoint load_checkpoint(const std::filesystem::path& path) {
  InputFile file("load_checkpoint", path);
  const SafetensorsHeader header = read_safetensors_header(file);
  const auto found = header.metadata.find(version_key);
  if (found == header.metadata.end()) {
    file.refuse("expected a checkpoint, got safetensors with no {}; load_safetensors reads those", version_key);
  }
  if (found->second != version) {
    file.refuse("expected format version {}, got {}; it needs a later release of voxgrad", version, found->second);
  }

  Checkpoint checkpoint;
  for (const auto& [key, text] : header.metadata) {
    if (key.starts_with(part_prefix)) checkpoint.parts[key.substr(part_prefix.size())] = {};
    if (!key.starts_with(reserved_prefix)) checkpoint.metadata[key] = text;
  }
  for (const auto& [name, tensor] : read_safetensors_tensors(file, header, /*keep_half=*/true)) {
    const std::size_t slash = name.find('/');
    if (slash == std::string::npos) file.refuse("expected tensors named \"part/key\", got \"{}\"", name);
    checkpoint.parts[name.substr(0, slash)][name.substr(slash + 1)] = tensor;
  }
  return checkpoint;
}

}  // namespace voxgrad
