// A cross-validation is a folder of ordinary runs, one for each fold. All are set up before the first is trained, and
// each is then trained by resuming it. So they share one plan and one list of cases, whenever they are interrupted.
#pragma once
#include <voxgrad/segmenter_training.hpp>

#include "plan/run_folder.hpp"

namespace voxgrad::segment {

SegmenterTrainingResult cross_validate(const Path& dataset, const RunFolder& folder,
                                       const SegmenterTrainingOptions& options);

}  // namespace voxgrad::segment
