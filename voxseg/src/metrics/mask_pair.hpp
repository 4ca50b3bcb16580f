// Scoring one predicted mask against its true one.
#pragma once
#include <array>
#include <voxgrad/evaluation.hpp>

#include "folders/labelling.hpp"
#include "folders/segment_labels.hpp"
#include "from_data.hpp"

namespace voxgrad::segment {

/// How the masks of a folder are read and scored. Here and below, entry 0 is of the prediction and entry 1 of the
/// truth.
struct MaskScoring {
  Labelling labelling;  ///< in the values of the true masks
  std::array<SegmentLabels, 2> segments;
  VolumeIO io;

  /// Adds a score for each label and each region that either mask holds.
  void add_scores(const Path& prediction, const Path& truth, MaskEvaluation& evaluation) const;
};

}  // namespace voxgrad::segment
