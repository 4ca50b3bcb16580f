#pragma once
#include <filesystem>

/// `voxseg export`: writes a run's network as ONNX, with its plan in the metadata. Returns the exit status.
int export_network(const std::filesystem::path& run, const std::filesystem::path& model);
