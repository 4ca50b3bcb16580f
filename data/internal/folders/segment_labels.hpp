// 3D Slicer numbers the segments of a mask in the order in which they were added, so 1 can be the liver in one mask and
// the spleen in the next. Here each name gets one label for all the masks.
#pragma once
#include <map>
#include <optional>
#include <string>
#include <vector>
#include <voxgrad/volume_io.hpp>

#include "folders/scan_files.hpp"

namespace voxgrad::data {

class SegmentLabels {
 public:
  SegmentLabels() = default;
  /// Reads the masks' headers. A name that is `known` gets its label there, and one that has a value to itself in all
  /// the masks keeps it. If nothing is known, and the masks disagree, the names are numbered in alphabetical order.
  SegmentLabels(const std::vector<Path>& masks, const VolumeIO& io, const LabelNames& known);

  /// The name of each label that a segment stands for.
  const LabelNames& names() const { return names_; }
  /// The label of the segment that is named "ignore".
  std::optional<std::int32_t> ignored() const;

  /// From the Int32 layers (C, D, H, W) of one file to its labels, (1, D, H, W). Throws if segments overlap, or if one
  /// that has voxels has no label.
  Tensor merge(const Tensor& layers, const std::vector<MaskSegment>& segments, const Path& file) const;
  /// Throws if the values of a mask that has no names would be ambiguous.
  void check_values_hold(const Path& file) const;

 private:
  std::int32_t label_of(const MaskSegment& segment, const std::vector<MaskSegment>& all, const Path& file) const;

  std::map<std::string, std::int32_t> labels_;  // by `structure_key`
  LabelNames names_;
  bool is_renumbered_ = false;
  bool has_moved_segments_ = false;  // some are not drawn with the value that is known for their name
};

}  // namespace voxgrad::data
