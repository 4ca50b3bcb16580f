#pragma once
#include "packed/packed_array.hpp"

namespace voxgrad::itk_bridge {

PackedArray read_metaimage_header(const std::filesystem::path& path);

/// `volume.data` is (C, D, H, W).
void write_metaimage(const std::filesystem::path& path, const Volume& volume);

}  // namespace voxgrad::itk_bridge
