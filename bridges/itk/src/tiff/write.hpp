#pragma once
#include <filesystem>
#include <voxgrad/volume.hpp>

namespace voxgrad::itk_bridge {

/// Writes a page for each slice, with the voxel size as ImageJ states it. `volume.data` is (C, D, H, W), of one channel
/// or of three, which become RGB.
void write_tiff(const std::filesystem::path& path, const Volume& volume);

}  // namespace voxgrad::itk_bridge
