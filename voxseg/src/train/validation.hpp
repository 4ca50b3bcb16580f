// Scoring the held-out cases as a user's scans will be predicted: from their files, on their own grids.
#pragma once
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>
#include <voxgrad/figure.hpp>
#include <voxgrad/segmenter_training.hpp>

#include "folders/dataset_folder.hpp"
#include "predict/model.hpp"
#include "train/step/case_cache.hpp"

namespace voxgrad::segment {

struct CaseScore {
  std::string name = {};
  std::vector<double> dice = {};  ///< for each class but the background; NaN for one that is in neither mask
  std::vector<double> region_dice = {};
  double mean = 0;
  Path mask = {};        ///< the predicted one
  std::size_t fold = 0;  ///< that held it out, in the scores of a whole cross-validation
};

/// A case that the report shows.
struct Example {
  CaseScore score;
  std::vector<std::vector<Panel>> panels;
};

struct Validation {
  /// Predicts one more case, and writes its mask into `masks`. `may_stop` is called now and then; if it throws, nothing
  /// is added.
  void add(Model& model, const CaseFiles& item, const CaseReader& reader, const Path& masks,
           const std::function<void()>& may_stop);

  /// Adds the cases of one fold.
  void include(const Validation& other, std::size_t fold);

  std::vector<ClassDice> class_means(const Plan& plan) const;
  /// The mean of those.
  double mean_dice(const Plan& plan) const;
  std::vector<RegionDice> region_means(const Labelling& labelling) const;
  std::string to_csv(const Plan& plan, const Labelling& labelling, bool with_folds) const;

  std::vector<CaseScore> cases;
  std::optional<Example> best;
  std::optional<Example> worst;
};

}  // namespace voxgrad::segment
