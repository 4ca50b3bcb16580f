// NRRD, with the keys that make it a segmentation of 3D Slicer.
#pragma once
#include <map>
#include <optional>

#include "packed/packed_array.hpp"

namespace voxgrad::itk_bridge {

struct NrrdHeader {
  PackedArray array;
  std::optional<std::vector<MaskSegment>> segments;  ///< if it is a segmentation
};

NrrdHeader read_nrrd_header(const std::filesystem::path& path);

/// `volume.data` is (C, D, H, W). Each of `names` becomes a segment.
void write_nrrd(const std::filesystem::path& path, const Volume& volume, const LabelNames& names);

}  // namespace voxgrad::itk_bridge
