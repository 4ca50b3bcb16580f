// The models that a `Segmenter` averages. One run alone is an ensemble of one.
#pragma once
#include <deque>
#include <string>
#include <vector>
#include <voxgrad/segmenter.hpp>

#include "predict/model.hpp"

namespace voxgrad::segment {

class Ensemble {
 public:
  /// Each folder is a run, or a cross-validation that stands for its folds. Throws unless they can be averaged.
  Ensemble(const std::vector<Path>& folders, bool mirror);

  /// The first run's. Its channels and its axes stand for all.
  const Plan& plan() const { return models_.front().plan; }
  const std::vector<PlanClass>& classes() const { return classes_; }
  const Labelling& labelling() const { return labelling_; }
  /// It is the same for two ensembles that give the same masks.
  const std::string& fingerprint() const { return fingerprint_; }

  /// Whether every voxel is one of the labels, as no training scan's were.
  bool takes_for_mask(const Scan& scan) const;

  /// `scan` has the axes of `plan()`. Messages start with `source`. Several threads may call this at once.
  Prediction predict(Scan scan, const Path& source, bool with_probabilities, const TaskProgress& on_progress) const;

 private:
  void add(const Path& run, const Path& first_run);
  ClassMap average_groups(const Scan& scan, const std::string& name, const ClassifyOptions& options) const;

  std::deque<Model> models_;  // not a vector, since `groups_` points into it
  /// Models that prepare a scan alike, as folds do, are averaged window by window, in no more memory than one needs.
  std::vector<std::vector<Model*>> groups_;
  std::vector<PlanClass> classes_;
  Labelling labelling_;
  TrainingScans training_scans_;  // of all the runs together
  bool mirror_;
  std::string fingerprint_;
};

}  // namespace voxgrad::segment
