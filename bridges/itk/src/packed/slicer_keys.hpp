// The key/value pairs that make a NRRD file a segmentation, as the page "Segmentations" of 3D Slicer's developer guide
// defines them.
#pragma once
#include <map>
#include <optional>
#include <string>
#include <vector>
#include <voxgrad/volume_io.hpp>

namespace voxgrad::itk_bridge {

/// Nothing if the keys are not those of a segmentation. Their values are as the file has them.
std::optional<std::vector<MaskSegment>> find_segments(std::map<std::string, std::string> keys);

/// The lines of a header that give each label above 0 a segment, in a mask of this size.
std::string segment_keys(const LabelNames& names, Int3 size);

}  // namespace voxgrad::itk_bridge
