// All that comes before the first step: checking the dataset, settling the plan and the split, filling the cache.
#pragma once
#include <functional>
#include <optional>
#include <voxgrad/segmenter_training.hpp>

#include "plan/plan.hpp"
#include "plan/run_folder.hpp"
#include "plan/survey.hpp"

namespace voxgrad::segment {

/// What a run is to do: the options, over what the folder holds if it is resumed, over the defaults.
struct Job {
  Dataset dataset = {};
  RunSettings settings = {};
  Split split = {};
  Survey survey = {};
  Plan plan = {};
  bool has_new_budget = false;  ///< it is resumed with other steps or minutes than it had
};

/// The quick part: it fills in the dataset's files, the settings and the split. It opens no scan and writes nothing.
Job open_job(const Path& dataset, const RunFolder& folder, const SegmenterTrainingOptions& options);

/// The slow part: it fills in the survey and the plan. It writes nothing. `may_stop` is called often, and may throw.
void plan_job(Job& job, const RunFolder& folder, const SegmenterTrainingOptions& options,
              const std::function<void()>& may_stop);

/// Writes the cache, and then the files that make the folder a run.
void write_job(const Job& job, const RunFolder& folder, const std::function<void()>& may_stop);

}  // namespace voxgrad::segment
