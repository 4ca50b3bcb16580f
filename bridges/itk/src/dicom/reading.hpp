#pragma once
#include <filesystem>
#include <voxgrad/volume_io.hpp>

namespace voxgrad::itk_bridge {

/// `path` is a folder that holds one series, or a file that is a whole scan. No file can end the calling process.
Volume read_dicom(const std::filesystem::path& path, DType dtype);
VolumeHeader read_dicom_header(const std::filesystem::path& path);

}  // namespace voxgrad::itk_bridge
