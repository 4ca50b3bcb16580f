// Cases as the network sees them: oriented, normalised and resampled, with classes in the place of labels. They are
// kept on disk while training runs, as sample files, which every rank can read.
#pragma once
#include <cstdint>
#include <optional>
#include <voxgrad/sample.hpp>
#include <voxgrad/volume_io.hpp>

#include "folders/segment_labels.hpp"
#include "plan/plan.hpp"

namespace voxgrad::segment {

/// The class of a voxel that has no label.
constexpr std::int16_t ignored_class = -1;

/// Reads cases for one plan.
struct CaseReader {
  const Plan& plan;
  std::optional<std::int32_t> ignore_label;
  const VolumeIO& io;
  const SegmentLabels& segments;

  /// Each voxel's place in `plan.classes`, or `ignored_class`: Int16 (D, H, W), oriented but not resampled.
  Tensor read_classes(const CaseFiles& item) const;
  void write_cached_case(const CaseFiles& item, const Path& file) const;
};

}  // namespace voxgrad::segment
