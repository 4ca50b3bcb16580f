// From a folder of labelled scans to a run folder that `Segmenter` opens. This is all that `voxseg train` does, and
// voxseg/README.md is its manual.
#pragma once
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>
#include <voxgrad/task_progress.hpp>
#include <voxgrad/tensor.hpp>
#include <voxgrad/volume_io.hpp>

namespace voxgrad {

struct TrainingProgress {
  std::int64_t step = 0;  ///< how many are done
  double fraction = 0;    ///< of the schedule, from 0 to 1
  double loss = 0;        ///< the mean over the last few steps
  double dice = 0;        ///< likewise, on the training patches
  double seconds_left = 0;
  std::optional<std::int64_t> fold = {};  ///< in a cross-validation, the fold that all of the above is about
};

/// The processes that train one model together. Each calls `train_segmenter` with the same arguments, and all see the
/// run folder. Rank 0 alone writes to it.
struct TrainingRanks {
  int rank = 0;
  int size = 1;
  /// As `mpi::average_gradients` does.
  std::function<void(const std::vector<Tensor>& parameters)> average_gradients = {};
  /// Sums a Float64 tensor over the ranks, in place, as `mpi::all_reduce` does.
  std::function<void(const Tensor& numbers)> all_reduce = {};
};

/// What is left out takes its default in a new run, and stays as it was in a resumed one.
struct SegmenterTrainingOptions {
  std::optional<double> minutes = {};      ///< bounds the whole call; 10 unless `steps` is given
  std::optional<std::int64_t> steps = {};  ///< instead: the result then depends on the data and the seed alone
  std::optional<std::uint64_t> seed = {};  ///< 0

  std::optional<double> validation = {};  ///< the share of the cases that is held out: 0.2
  std::filesystem::path split = {};       ///< instead: a JSON file that names them
  std::optional<std::int64_t> fold = {};  ///< which share, or which split of that file: 0

  std::optional<std::int32_t> ignore_label = {};  ///< marks voxels that have not been labelled
  bool mirror = false;                            ///< augment by mirroring: only if no label tells left from right
  std::filesystem::path plan = {};                ///< a plan to use in the place of one made from the data
  bool resume = false;                            ///< go on with the run in the folder, if there is one

  std::function<void(const TrainingProgress&)> on_progress = {};  ///< after each step, on rank 0
  std::function<bool()> should_stop = {};  ///< asked often, from any thread; true saves a checkpoint and returns
  TrainingRanks ranks = {};
  TaskProgress on_task_progress = {};  ///< while cases are checked, prepared and scored, on rank 0
  VolumeIO io = {};                    ///< NIfTI by default; `itk_io()` adds other formats

  std::filesystem::path init = {};  ///< fine-tune: start from the weights of this run, which is left as it is
  /// Cross-validate: train this many runs, each with other cases held out. They share `minutes`; `steps` are for each.
  std::optional<std::int64_t> folds = {};
};

struct ClassDice {
  std::int32_t label = 0;
  std::string name = {};
  double dice = 0;  ///< the mean over the held-out cases; NaN if it is in no mask and no prediction
};

/// The score of several labels taken as one structure, as nnU-Net's regions are.
struct RegionDice {
  std::string name = {};
  double dice = 0;
};

/// On other ranks than 0 it has no scores. For a cross-validation it covers the steps and the cases of all the folds.
struct SegmenterTrainingResult {
  bool finished = false;  ///< false if `should_stop` ended it
  std::int64_t steps = 0;
  std::int64_t scored_cases = 0;  ///< the held-out cases that there was time for, and that `init` had not seen
  std::vector<ClassDice> classes = {};
  double mean_dice = 0;                ///< over those classes; NaN if nothing was scored
  std::vector<double> fold_dice = {};  ///< in a cross-validation, each fold's own `mean_dice`
  std::vector<RegionDice> regions = {};
};

/// Checks the whole dataset, plans, trains, scores the held-out cases and writes a report.
SegmenterTrainingResult train_segmenter(const std::filesystem::path& dataset, const std::filesystem::path& run,
                                        const SegmenterTrainingOptions& options = {});

/// Only checks and plans. Writes plan.json in `run`, and returns its text.
std::string plan_segmenter(const std::filesystem::path& dataset, const std::filesystem::path& run,
                           const SegmenterTrainingOptions& options = {});

}  // namespace voxgrad
