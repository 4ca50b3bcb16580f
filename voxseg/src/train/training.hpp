// The course of a run: prepare, step until the schedule ends, score, report. With several ranks, rank 0 does all of
// that, and the others only step, for as long as it says.
#pragma once
#include <vector>
#include <voxgrad/segmenter_training.hpp>

#include "train/preparation.hpp"
#include "train/step/trainer.hpp"
#include "train/validation.hpp"

namespace voxgrad::segment {

/// What a run came to. On other ranks than 0 there is only the result.
struct RunOutcome {
  SegmenterTrainingResult result = {};
  RunSetup setup = {};
  std::vector<LogRow> log = {};
  Validation validation = {};
};

/// If `earlier` has surveyed the same cases, they are not checked again.
RunOutcome train_run(const Path& dataset, const RunFolder& folder, const SegmenterTrainingOptions& options,
                     const RunSetup& earlier = {});

/// A run for each fold, with one report.
SegmenterTrainingResult cross_validate(const Path& dataset, const RunFolder& folder,
                                       const SegmenterTrainingOptions& options);

}  // namespace voxgrad::segment
