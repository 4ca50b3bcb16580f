// Pairs each predicted mask with its true one, and scores every label that either holds.
#include <array>
#include <map>
#include <set>
#include <utility>
#include <voxgrad/evaluation.hpp>

#include "dataset/label_map.hpp"
#include "dataset/scan.hpp"
#include "fail.hpp"
#include "folders/dataset_folder.hpp"
#include "folders/scan_reading.hpp"
#include "log.hpp"
#include "metrics/surface.hpp"
#include "text/text.hpp"
#include "voxels/affine.hpp"

namespace voxgrad {
namespace {

using namespace segment;

/// What is known of one label in the predicted mask (entry 0) and in the true one (entry 1).
struct LabelPair {
  std::array<std::int64_t, 2> voxels = {};
  std::array<Surface, 2> surfaces = {};
  std::int64_t shared = 0;  ///< voxels that have the label in both
};

/// The file whose grid the two are compared on. It is the true mask, unless that has lost a part of its header, or was
/// saved with just one of the two transforms that the prediction has from their scan.
const ScanFile& choose_reference(const ScanFile& prediction, const ScanFile& truth) {
  const VolumeGeometry& found = prediction.header.geometry;
  const VolumeGeometry& wanted = truth.header.geometry;
  const bool truth_says_less = (!has_placement(wanted) && has_placement(found)) ||
                               (wanted.unit == LengthUnit::Unknown && found.unit != LengthUnit::Unknown);
  const bool prefers_prediction = truth_says_less || !match_grid(prediction.header, truth.header);
  return prefers_prediction && match_grid(truth.header, prediction.header) ? prediction : truth;
}

std::vector<MaskScore> score_case(const Path& prediction, const Path& labels, const EvaluateMasksOptions& options) {
  const std::array<ScanFile, 2> files = {ScanFile(prediction, options.io), ScanFile(labels, options.io)};
  const ScanFile& reference = choose_reference(files[0], files[1]);
  std::array<Tensor, 2> masks = {files[0].read_labels_over(reference), files[1].read_labels_over(reference)};
  const Int3 size = spatial_size(reference.header.shape);

  std::int32_t* found = masks[0].data<std::int32_t>();
  const std::int32_t* wanted = masks[1].data<std::int32_t>();
  for (std::int64_t i = 0; options.ignore_label && i < size.product(); ++i) {
    if (wanted[i] == *options.ignore_label) found[i] = wanted[i];
  }

  std::map<std::int32_t, LabelPair> pairs;
  for (const int side : {0, 1}) {
    for (const LabelCount& count : map_labels(masks[side], files[side].path.string()).counts) {
      pairs[count.label].voxels[side] = count.voxels;
    }
    for_each_surface_voxel(masks[side].data<const std::int32_t>(), size, options.background,
                           [&](std::int32_t label, std::int64_t i) { pairs[label].surfaces[side].push_back(i); });
  }
  // Labels come in long runs, so the map is looked up once for each run.
  for (std::int64_t begin = 0, end = 0; begin < size.product(); begin = end) {
    std::int64_t shared = 0;
    for (; end < size.product() && wanted[end] == wanted[begin]; ++end) shared += found[end] == wanted[end] ? 1 : 0;
    pairs[wanted[begin]].shared += shared;
  }

  const Affine affine = reference.header.geometry.affine();
  const double ml = voxel_volume(affine) / 1000;
  std::vector<MaskScore> scores;
  for (const auto& [label, pair] : pairs) {
    if (label == options.background || label == options.ignore_label) continue;
    scores.push_back({.case_name = case_name(prediction),
                      .label = label,
                      .dice = 2.0 * pair.shared / (pair.voxels[0] + pair.voxels[1]),
                      .predicted_ml = pair.voxels[0] * ml,
                      .true_ml = pair.voxels[1] * ml,
                      .hausdorff95_mm = surface_distance(pair.surfaces[0], pair.surfaces[1], size, affine, 95)});
  }
  return scores;
}

/// The true masks, to be handed out once each.
class TrueMasks {
 public:
  explicit TrueMasks(const Path& labels) : place_(labels) {
    for (const Path& file : list_scans(labels).scans) {
      left_.insert(file);
      by_name_[0].emplace(scan_stem(file), file);
      by_name_[1].emplace(without_first_channel(scan_stem(file)), file);
    }
  }

  /// The mask that has the prediction's name. Failing that, it is the one whose name differs by a final "_0000", which
  /// `predict` drops, or the one that a dataset.json gives to the scan of that name.
  Path take(const Path& prediction) {
    const std::string stem = scan_stem(prediction);
    std::set<Path> candidates;
    for (std::size_t rule = 0; rule < by_name_.size() && candidates.empty(); ++rule) {
      if (rule == 2 && !std::exchange(has_read_pairs_, true)) read_pairs();
      auto [entry, end] = by_name_[rule].equal_range(rule == 0 ? stem : without_first_channel(stem));
      for (; entry != end; ++entry) candidates.insert(entry->second);
    }
    std::erase_if(candidates, [&](const Path& file) { return !left_.contains(file); });
    if (candidates.size() != 1) {
      fail("{}: expected one mask of its name in {} that no other prediction has, but found {}", prediction.string(),
           place_.string(), candidates.size());
    }
    return left_.extract(*candidates.begin()).value();
  }

  const std::set<Path>& left() const { return left_; }

 private:
  /// This lists a whole dataset, so it is put off until a name needs it.
  void read_pairs() {
    std::map<Path, Path> by_target;
    std::error_code missing;
    for (const auto& [stem, file] : by_name_[0]) by_target.emplace(std::filesystem::canonical(file, missing), file);
    for (const CaseFiles& item : cases_around(place_)) {
      const auto file = by_target.find(std::filesystem::canonical(item.labels, missing));
      if (file == by_target.end()) continue;
      by_name_[2].emplace(without_first_channel(scan_stem(item.images[0])), file->second);
    }
  }

  Path place_;
  bool has_read_pairs_ = false;
  std::set<Path> left_;
  std::array<std::multimap<std::string, Path>, 3> by_name_;  // for each of the three rules of `take`
};

}  // namespace

MaskEvaluation evaluate_masks(const std::filesystem::path& predictions, const std::filesystem::path& labels,
                              const EvaluateMasksOptions& options) {
  const FolderListing predicted = list_scans(predictions);
  if (const auto warning = predicted.without(predictions / probabilities_folder).warning()) log_warning(*warning);
  const bool is_folder = std::filesystem::is_directory(predictions);
  const bool two_files = !is_folder && !std::filesystem::is_directory(labels);
  TrueMasks truths(labels);

  MaskEvaluation evaluation;
  double done = 0;
  for (const Path& file : predicted.scans) {
    try {
      const std::vector<MaskScore> scores = score_case(file, two_files ? labels : truths.take(file), options);
      evaluation.scores.insert(evaluation.scores.end(), scores.begin(), scores.end());
    } catch (const Error& error) {
      evaluation.problems.emplace_back(error.what());
    }
    if (options.on_task_progress) options.on_task_progress("scoring", ++done / std::ssize(predicted.scans));
  }
  if (is_folder && !truths.left().empty()) {
    for (const Path& file : truths.left()) evaluation.unpredicted.push_back(case_name(file) + scan_extension(file));
    log_warning(fmt::format("{} masks in {} have no prediction, and are left out: {}", truths.left().size(),
                            labels.string(), short_list(evaluation.unpredicted)));
  }
  return evaluation;
}

}  // namespace voxgrad
