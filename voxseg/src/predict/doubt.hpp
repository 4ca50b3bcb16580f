// Which masks a person should check first. A structure's doubt is 1 minus a guess at its Dice, made without the truth.
#pragma once
#include <map>
#include <string>
#include <vector>
#include <voxgrad/segmenter.hpp>

#include "plan/stopwatch.hpp"
#include "plan/training_scans.hpp"
#include "predict/class_map.hpp"
#include "predict/mask_folder.hpp"

namespace voxgrad::segment {

/// The volume and the doubt of each class but the background. `map.classes` is the final mask, which may have lost
/// pieces since the tallies were made.
std::vector<PredictedStructure> assess_structures(const ClassMap& map, const std::vector<PlanClass>& classes,
                                                  double voxel_ml, const TrainingScans& training);

/// doubt.csv, which has a row for each mask of a folder. Rows of earlier calls stay for as long as their masks do, so
/// scans may be predicted one at a time, or by several processes at once.
class DoubtTable {
 public:
  /// Throws if the folder has another file of that name, such as the table with a user's own columns.
  DoubtTable(const MaskFolder& folder, const std::vector<PlanClass>& classes);

  void add(const PredictedFile& file);
  /// Writes the rows, the most doubtful first.
  void save();
  /// The same, as often as takes a twentieth of the time, so that an interrupted call leaves the table up to date.
  void save_if_due();

 private:
  /// From the first field, which names the mask, to the numbers after it.
  using Rows = std::map<std::string, std::string>;

  Rows read_rows() const;

  const MaskFolder& folder_;
  Path file_;
  std::string header_;
  Rows added_;
  Stopwatch clock_;
  double next_save_ = 0;
};

}  // namespace voxgrad::segment
