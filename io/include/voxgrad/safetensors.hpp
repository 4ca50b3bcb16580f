// Named tensors in the safetensors format, which PyTorch reads and writes too.
#pragma once
#include <filesystem>
#include <map>
#include <string>
#include <voxgrad/load_options.hpp>
#include <voxgrad/tensor.hpp>

namespace voxgrad {

/// Free text that is kept beside a file's tensors.
using Metadata = std::map<std::string, std::string>;

/// Copies every tensor into memory. F16 and BF16 load as Float32, I8 as Int16, and I64, U32 and U64 as Int32 if every
/// value fits.
StateDict load_safetensors(const std::filesystem::path& path, const LoadOptions& options = {});

/// Reads the metadata alone.
Metadata load_safetensors_metadata(const std::filesystem::path& path);

/// Saves atomically: whatever happens, `path` holds either its old contents or all of the new.
void save_safetensors(const std::filesystem::path& path, const StateDict& tensors, const Metadata& metadata = {});

}  // namespace voxgrad
