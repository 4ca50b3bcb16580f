#include "predict/ensemble.hpp"

#include <algorithm>
#include <voxgrad/arithmetic.hpp>

#include "fail.hpp"
#include "limits.hpp"
#include "log.hpp"
#include "plan/normalization.hpp"
#include "plan/run_folder.hpp"
#include "predict/averaging.hpp"
#include "predict/doubt.hpp"
#include "voxels/affine.hpp"
#include "voxels/axis_order.hpp"

namespace voxgrad::segment {
namespace {

CaseSummary summarize(const Scan& scan) {
  CaseSummary summary = {.size = spatial_size(scan.data.shape()), .spacing = scan.spacing};
  for (std::int64_t c = 0, voxels = summary.size.product(); c < scan.data.size(0); ++c) {
    std::vector<float> sample = sample_of(std::span(scan.data.data<float>() + c * voxels, voxels));
    summary.ranges.push_back(usual_range(sample));
  }
  return summary;
}

bool prepare_alike(const Plan& a, const Plan& b) {
  const auto same_values = [](const PlanChannel& x, const PlanChannel& y) {
    return x.normalization == y.normalization && x.window.low == y.window.low && x.window.high == y.window.high;
  };
  return a.axes == b.axes && a.spacing == b.spacing && a.patch_size == b.patch_size && a.overlap == b.overlap &&
         std::ranges::equal(a.channels, b.channels, same_values);
}

}  // namespace

Ensemble::Ensemble(const std::vector<Path>& folders, bool mirror)
    : mirror_(mirror), fingerprint_(mirror ? "mirrored " : "") {
  if (folders.empty()) fail("Segmenter::ensemble: expected at least one run, but got none");
  for (const Path& folder : folders) {
    for (const Path& run : RunFolder(folder).runs()) add(run, folders[0]);
    // A model that was given away has no run.json, and no scores either.
    const RunFolder folds(folder);
    if (folds.is_cross_validation() && RunFolder(folds.fold(0)).is_run() &&
        !std::filesystem::exists(folds.validation)) {
      log_warning(folder.string() + ": has not finished, and a fold that is hardly trained counts as much as the rest");
    }
    if (mirror && !models_.back().plan.augmentation.mirror) {
      log_warning(folder.string() + ": was not trained on mirror images, so mirroring may make its masks worse");
    }
  }
}

void Ensemble::add(const Path& run, const Path& first_run) {
  Model& model = models_.emplace_back(load_model(run));
  if (models_.size() == 1) {
    classes_ = model.plan.classes;
    labelling_ = model.labelling;
    training_scans_ = model.training_scans;
  }
  check_can_average(model, run.string(), models_.front(), first_run.string());
  labelling_.fill_from(model.labelling);
  fingerprint_ += model.fingerprint();
  for (std::size_t c = 0; c < classes_.size(); ++c) classes_[c].keep_largest &= model.plan.classes[c].keep_largest;
  training_scans_.include(model.training_scans);

  const auto fits = [&](const std::vector<Model*>& group) { return prepare_alike(group[0]->plan, model.plan); };
  const auto group = std::ranges::find_if(groups_, fits);
  (group == groups_.end() ? groups_.emplace_back() : *group).push_back(&model);
}

bool Ensemble::takes_for_mask(const Scan& scan) const {
  const auto is_label = [&](double value) {
    return value == labelling_.ignored ||
           std::ranges::any_of(classes_, [&](const PlanClass& item) { return item.label == value; });
  };
  const std::span values(scan.data.data<const float>(), scan.data.numel());
  if (scan.data.size(0) > 1 || (is_label(training_scans_.lows[0].low) && is_label(training_scans_.highs[0].high)))
    return false;
  return std::ranges::all_of(values, is_label) && std::ranges::min(values) != std::ranges::max(values);
}

// Each group has a grid of its own, so their probabilities can meet only on the scan's.
ClassMap Ensemble::average_groups(const Scan& scan, const std::string& name, const ClassifyOptions& options) const {
  const AxisOrder order(scan.geometry, plan().axes);
  const Volume stored = {.data = order.undo(scan.data), .geometry = scan.geometry};
  Tensor sum;
  for (std::size_t i = 0; i < groups_.size(); ++i) {
    const std::string& axes = groups_[i][0]->plan.axes;
    const auto on_progress = [&](double done) { options.on_progress((i + done) / groups_.size()); };
    Scan own = copy_scan(stored, axes, name);
    const ClassMap map =
        classify(groups_[i], own, name, {.mirror = mirror_, .probabilities = true, .on_progress = on_progress});
    const Tensor votes = AxisOrder(scan.geometry, axes).undo(map.probabilities) * std::ssize(groups_[i]);
    sum = sum.defined() ? sum + votes : votes;
  }
  return decide_classes(order.apply(sum), options.probabilities);
}

Prediction Ensemble::predict(Scan scan, const Path& source, bool with_probabilities,
                             const TaskProgress& on_progress) const {
  const std::string name = source.string();
  const std::int64_t values = spatial_size(scan.data.shape()).product() * std::ssize(classes_);
  if ((with_probabilities || groups_.size() > 1) && values > max_voxels) {
    fail("{}: its probabilities{} would be {} values, past the limit of {}; crop the scan", name,
         with_probabilities ? "" : ", which runs of different plans need,", values, max_voxels);
  }
  for (const std::string& warning : scan.warnings) log_warning(warning);
  warn_if_unlike(summarize(scan), name, training_scans_, plan());

  const auto report = [&](double fraction) {
    if (on_progress) on_progress(source.filename().string(), fraction);
  };
  // What is left after that is a few quick passes over the mask.
  const auto classified = [&](double fraction) { report(0.99 * fraction); };
  const ClassifyOptions options = {.mirror = mirror_, .probabilities = with_probabilities, .on_progress = classified};
  ClassMap map = groups_.size() == 1 ? classify(groups_[0], scan, name, options) : average_groups(scan, name, options);
  scan.data = {};
  map.classes = keep_largest_pieces(map.classes, classes_);

  const AxisOrder order(scan.geometry, plan().axes);
  Prediction prediction = {
      .mask = {order.undo(labels_of(map.classes, classes_).unsqueeze(0)), scan.geometry},
      .structures = assess_structures(map, classes_, voxel_volume(scan.geometry.affine()) / 1000, training_scans_)};
  for (const PredictedStructure& item : prediction.structures) prediction.doubt += item.doubt;
  prediction.doubt /= static_cast<double>(prediction.structures.size());
  if (with_probabilities) {
    prediction.probabilities = {order.undo(map.probabilities), scan.geometry};
    prediction.probabilities.geometry.time_step = 0;
  }
  report(1);
  return prediction;
}

}  // namespace voxgrad::segment
