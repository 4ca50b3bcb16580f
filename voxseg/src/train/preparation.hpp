// All that comes before the first step: checking the dataset, settling the plan and the split, and filling the cache.
#pragma once
#include <functional>
#include <optional>
#include <voxgrad/segmenter_training.hpp>

#include "plan/plan.hpp"
#include "plan/run_folder.hpp"
#include "plan/survey.hpp"

namespace voxgrad::segment {

/// What a run is to do. An option that is given comes first, then what the folder of a resumed run holds, and then the
/// default.
struct RunSetup {
  DatasetFolder dataset = {};
  RunSettings settings = {};
  Split split = {};
  Survey survey = {};
  Plan plan = {};
  StateDict initial_weights = {};  ///< of a new run that is fine-tuned from another
  bool has_new_budget = false;     ///< whether it is resumed with other steps or minutes than it had

  Labelling labelling() const;
  /// Whether a run that this one was fine-tuned from has trained on the case. It needs the survey.
  bool was_learned_before(std::size_t place) const;
  /// The held-out cases, but for those.
  std::vector<std::size_t> cases_to_score() const;
};

/// It is thrown from a `may_stop` callback, to cut loading or scoring short.
struct Stopped {};

void check_options(const SegmenterTrainingOptions& options);
Split choose_split(const std::vector<CaseFiles>& cases, const SegmenterTrainingOptions& options, std::int64_t fold);
[[noreturn]] void refuse_change(const RunFolder& folder, std::string_view what);
[[noreturn]] void fail_to_load(const Path& dataset, const RunSettings& settings);

/// The quick part, which fills in the dataset's files, the settings and the split. It reads no voxel and writes
/// nothing.
RunSetup open_run(const Path& dataset, const RunFolder& folder, const SegmenterTrainingOptions& options);

/// Takes over an earlier survey, if that was of the same cases.
void reuse_survey(RunSetup& setup, const RunSetup& earlier);

/// The slow part, which fills in the survey and the plan. It writes nothing. `may_stop` is called often, and may throw.
void plan_run(RunSetup& setup, const RunFolder& folder, const SegmenterTrainingOptions& options,
              const std::function<void()>& may_stop);

void fill_cache(const RunSetup& setup, const RunFolder& folder, const SegmenterTrainingOptions& options,
                const std::function<void()>& may_stop);

/// Writes the files that make the folder a run.
void write_run(const RunSetup& setup, const RunFolder& folder);

}  // namespace voxgrad::segment
