// Pairs each predicted mask with its true one, and finds out what their labels mean.
#include <array>
#include <map>
#include <set>
#include <utility>
#include <voxgrad/evaluation.hpp>

#include "dataset/scan.hpp"
#include "fail.hpp"
#include "folders/dataset_folder.hpp"
#include "log.hpp"
#include "metrics/mask_pair.hpp"
#include "predict/mask_folder.hpp"
#include "text/text.hpp"

namespace voxgrad {
namespace {

using namespace segment;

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

/// What the labels mean is said by the options, by dataset.json, by the runs that predicted either side, and by the
/// masks' own segments, in that order.
MaskScoring prepare_scoring(const std::vector<Path>& predictions, const Path& labels, const std::set<Path>& truths,
                            const EvaluateMasksOptions& options) {
  Labelling labelling = labelling_around(labels);
  if (options.background) labelling.background = options.background;
  if (options.ignore_label) labelling.ignored = options.ignore_label;
  std::vector<Path> masks(truths.begin(), truths.end());
  for (const std::vector<Path>& side : {masks, predictions}) {
    for (const Path& file : side) {
      const std::optional<MaskRecord> record = read_mask_record(file);
      if (!record) continue;
      labelling.fill_from(record->labels);
      break;
    }
  }
  const LabelNames known = labelling.segment_names();
  if (!known.empty()) {
    return {labelling,
            {SegmentLabels(predictions, options.io, known), SegmentLabels(masks, options.io, known)},
            options.io};
  }
  masks.insert(masks.end(), predictions.begin(), predictions.end());
  const SegmentLabels shared(masks, options.io, {});
  for (const auto& [label, name] : shared.names()) labelling.names[label] = name;
  if (!labelling.ignored) labelling.ignored = shared.ignored();
  return {labelling, {shared, shared}, options.io};
}

}  // namespace

MaskEvaluation evaluate_masks(const std::filesystem::path& predictions, const std::filesystem::path& labels,
                              const EvaluateMasksOptions& options) {
  const FolderListing predicted = list_scans(predictions);
  if (const auto warning = predicted.without(predictions / probabilities_folder).warning()) log_warning(*warning);
  const bool is_folder = std::filesystem::is_directory(predictions);
  const bool two_files = !is_folder && !std::filesystem::is_directory(labels);
  TrueMasks truths(labels);
  const MaskScoring scoring = prepare_scoring(predicted.scans, labels, truths.left(), options);

  MaskEvaluation evaluation;
  double done = 0;
  for (const Path& file : predicted.scans) {
    try {
      scoring.add_scores(file, two_files ? labels : truths.take(file), evaluation);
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
