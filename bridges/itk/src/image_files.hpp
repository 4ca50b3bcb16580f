// Reading NRRD and MetaImage, and writing those and TIFF, through ITK's ImageIO classes.
// `format` is as `scan_format` gives it.
#pragma once
#include <filesystem>
#include <string_view>
#include <voxgrad/volume_io.hpp>

namespace voxgrad::itk_bridge {

VolumeHeader read_image_header(const std::filesystem::path& path, std::string_view format);
Volume read_image(const std::filesystem::path& path, std::string_view format, DType dtype);
/// `volume.data` is (C, D, H, W).
void write_image(const std::filesystem::path& path, std::string_view format, const Volume& volume);

}  // namespace voxgrad::itk_bridge
