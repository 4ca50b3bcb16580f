// Which files make up a series.
#pragma once
#include <filesystem>
#include <functional>
#include <vector>

#include "dicom/slices.hpp"

namespace voxgrad::itk_bridge {

/// It is told of each file before that is opened.
using BeforeFile = std::function<void(const std::filesystem::path&)>;

/// The slices of a folder, or of one file, in no order. Throws unless they are of one series, and if the files show
/// that a part of it is lost or has been left out.
std::vector<DicomSlice> find_slices(const std::filesystem::path& path, const BeforeFile& before_file);

}  // namespace voxgrad::itk_bridge
