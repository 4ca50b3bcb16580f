// Predicted masks against true ones, file by file. This is all that `voxseg evaluate` does.
#pragma once
#include <cstdint>
#include <filesystem>
#include <iosfwd>
#include <optional>
#include <string>
#include <vector>
#include <voxgrad/task_progress.hpp>
#include <voxgrad/volume_io.hpp>

namespace voxgrad {

/// One label or one region of one case, which at least one of its two masks holds.
struct MaskScore {
  std::string case_name = {};
  std::int32_t label = 0;
  double dice = 0;
  double predicted_ml = 0;
  double true_ml = 0;
  double hausdorff95_mm = 0;              ///< NaN if only one of the masks holds the label
  std::string name = {};                  ///< empty for a label that has none
  std::vector<std::int32_t> region = {};  ///< for a region, the labels that it is made of
};

struct MaskEvaluation {
  std::vector<MaskScore> scores = {};         ///< by case, then by label
  std::vector<std::string> problems = {};     ///< one for each prediction that could not be scored, with its name
  std::vector<std::string> unpredicted = {};  ///< the names of the true masks that have no prediction
  std::vector<MaskScore> regions = {};  ///< of the dataset's regions, such as "whole tumor"; by case, then by name

  /// Each label's mean over the cases, and then the mean of those. NaN if there are no scores.
  double mean_dice() const;
  /// A row for each score. An empty field stands for NaN.
  std::string to_csv() const;
  /// Writes that, atomically.
  void save_csv(const std::filesystem::path& path) const;
};

/// A table of the scores, with each label's means below. It says how many cases a mean leaves out.
std::ostream& operator<<(std::ostream& out, const MaskEvaluation& evaluation);

/// A label that is left out here is taken from the dataset.json beside the true masks, or else from the run that
/// predicted the masks. So are the labels' names, and the regions.
struct EvaluateMasksOptions {
  std::optional<std::int32_t> background = {};    ///< the label that is not scored; 0 if nothing says otherwise
  std::optional<std::int32_t> ignore_label = {};  ///< voxels with this true label do not count
  TaskProgress on_task_progress = {};
  VolumeIO io = {};  ///< NIfTI by default; `itk_io()` adds other formats
};

/// Scores two files, or each file of a folder against the true mask of the same case in another. True masks that have
/// no prediction are left out, with a warning.
MaskEvaluation evaluate_masks(const std::filesystem::path& predictions, const std::filesystem::path& labels,
                              const EvaluateMasksOptions& options = {});

}  // namespace voxgrad
