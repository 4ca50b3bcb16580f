#include <algorithm>
#include <cmath>
#include <map>
#include <ostream>
#include <voxgrad/evaluation.hpp>
#include <voxgrad/metrics.hpp>

#include "dataset/scan.hpp"
#include "fail.hpp"
#include "log.hpp"
#include "plan/run_folder.hpp"
#include "text/text.hpp"
#include "voxels/label_map.hpp"
#include "voxels/statistics.hpp"

namespace voxgrad {
namespace {

using namespace segment;

/// Which voxels of a box hold `label`.
Tensor cut_mask(const Tensor& labels, const Box& box, std::int32_t label) {
  Tensor part = labels;
  for (int axis = 0; axis < 3; ++axis) part = part.slice(axis, box.begin[axis], box.end[axis]);
  const Tensor values = part.contiguous();
  Tensor mask = empty(values.shape(), DType::Bool);
  std::transform(values.data<std::int32_t>(), values.data<std::int32_t>() + values.numel(), mask.data<bool>(),
                 [&](std::int32_t value) { return value == label; });
  return mask;
}

std::vector<MaskScore> score_case(const Path& prediction, const Path& labels, const EvaluateMasksOptions& options) {
  const ScanFile reference(labels);
  const Tensor truth = read_labels(labels, reference, standard_axes);
  Tensor found = read_labels(prediction, reference, standard_axes);
  if (options.ignore_label) {
    std::int32_t* next = found.data<std::int32_t>();
    for (const std::int32_t label : std::span(truth.data<std::int32_t>(), truth.numel())) {
      *next = label == options.ignore_label ? label : *next;
      ++next;
    }
  }
  std::map<std::int32_t, std::array<Region, 2>> pairs;  // predicted, true
  for (const Region& region : map_labels(found, prediction.string()).regions) pairs[region.label][0] = region;
  for (const Region& region : map_labels(truth, labels.string()).regions) pairs[region.label][1] = region;

  const Spacing spacing = Orientation(reference.header.geometry, standard_axes).spacing();
  const double ml = spacing[0] * spacing[1] * spacing[2] / 1000;
  std::vector<MaskScore> scores;
  for (const auto& [label, pair] : pairs) {
    if (label == options.background || label == options.ignore_label) continue;
    MaskScore& score = scores.emplace_back(MaskScore{.case_name = scan_stem(prediction),
                                                     .label = label,
                                                     .predicted_ml = pair[0].voxels * ml,
                                                     .true_ml = pair[1].voxels * ml,
                                                     .hausdorff95_mm = NAN});
    if (pair[0].voxels == 0 || pair[1].voxels == 0) continue;
    // Only the box around both counts, which keeps many small structures in a large scan quick.
    Box box;
    for (int axis = 0; axis < 3; ++axis) {
      box.begin[axis] = std::min(pair[0].bounds.begin[axis], pair[1].bounds.begin[axis]);
      box.end[axis] = std::max(pair[0].bounds.end[axis], pair[1].bounds.end[axis]);
    }
    const Tensor a = cut_mask(found, box, label);
    const Tensor b = cut_mask(truth, box, label);
    score.dice = dice_scores(a, b, 2)[1];
    score.hausdorff95_mm =
        hausdorff_distance(a, b, {.percentile = 95, .voxel_size = {spacing[2], spacing[1], spacing[0]}});
  }
  return scores;
}

/// A row for each label, named "mean".
std::vector<MaskScore> label_means(const std::vector<MaskScore>& scores) {
  std::map<std::int32_t, std::vector<const MaskScore*>> by_label;
  for (const MaskScore& score : scores) by_label[score.label].push_back(&score);
  std::vector<MaskScore> means;
  for (const auto& [label, rows] : by_label) {
    MaskScore& mean = means.emplace_back(MaskScore{.case_name = "mean", .label = label});
    for (const auto column :
         {&MaskScore::dice, &MaskScore::predicted_ml, &MaskScore::true_ml, &MaskScore::hausdorff95_mm}) {
      std::vector<double> values;
      for (const MaskScore* row : rows) values.push_back(row->*column);
      mean.*column = nan_mean(values);
    }
  }
  return means;
}

std::vector<Path> masks_in(const Path& place) {
  if (!std::filesystem::exists(place)) fail("{}: there is no such file or folder", place.string());
  std::vector<Path> files = std::filesystem::is_directory(place) ? list_scans(place) : std::vector{place};
  if (files.empty()) fail("{}: holds no masks; expected NIfTI files (.nii or .nii.gz)", place.string());
  return files;
}

}  // namespace

double MaskEvaluation::mean_dice() const {
  std::vector<double> means;
  for (const MaskScore& mean : label_means(scores)) means.push_back(mean.dice);
  return nan_mean(means);
}

std::string MaskEvaluation::to_csv() const {
  std::string csv = "case,label,dice,predicted_ml,true_ml,hausdorff95_mm\n";
  const auto number = [](double value) { return std::isnan(value) ? "" : fmt::format("{:.7g}", value); };
  for (const MaskScore& score : scores) {
    csv += fmt::format("{},{},{},{},{},{}\n", csv_text(score.case_name), score.label, number(score.dice),
                       number(score.predicted_ml), number(score.true_ml), number(score.hausdorff95_mm));
  }
  return csv;
}

void MaskEvaluation::save_csv(const std::filesystem::path& path) const { save_text(path, to_csv()); }

std::ostream& operator<<(std::ostream& out, const MaskEvaluation& evaluation) {
  std::size_t width = 4;
  for (const MaskScore& score : evaluation.scores) width = std::max(width, score.case_name.size());
  const auto print = [&](const std::vector<MaskScore>& rows) {
    for (const MaskScore& row : rows) {
      out << fmt::format("{:<{}}  {:>6}  {:>6.4f}  {:>12.3f}  {:>10.3f}  {:>8}\n", printable(row.case_name), width,
                         row.label, row.dice, row.predicted_ml, row.true_ml, fixed(row.hausdorff95_mm, 2, "-"));
    }
    out << '\n';
  };
  out << fmt::format("{:<{}}   label    Dice  predicted ml     true ml   HD95 mm\n", "case", width);
  print(evaluation.scores);
  print(label_means(evaluation.scores));
  return out << "mean Dice " << fixed(evaluation.mean_dice(), 4, "-") << '\n';
}

MaskEvaluation evaluate_masks(const std::filesystem::path& predictions, const std::filesystem::path& labels,
                              const EvaluateMasksOptions& options) {
  const std::vector<Path> predicted = masks_in(predictions);
  const bool two_files = !std::filesystem::is_directory(predictions) && !std::filesystem::is_directory(labels);
  std::multimap<std::string, Path> unscored;
  for (const Path& file : masks_in(labels)) unscored.emplace(scan_stem(two_files ? predictions : file), file);

  MaskEvaluation evaluation;
  for (const Path& file : predicted) {
    try {
      if (const std::size_t count = unscored.count(scan_stem(file)); count != 1) {
        fail("{}: expected one mask of its name in {} that no other prediction has, but found {}", file.string(),
             labels.string(), count);
      }
      const std::vector<MaskScore> scores = score_case(file, unscored.extract(scan_stem(file)).mapped(), options);
      evaluation.scores.insert(evaluation.scores.end(), scores.begin(), scores.end());
    } catch (const Error& error) {
      evaluation.problems.emplace_back(error.what());
    }
  }
  if (!unscored.empty() && std::filesystem::is_directory(predictions)) {
    std::vector<std::string> names;
    for (const auto& [name, file] : unscored) names.push_back(printable(file.filename().string()));
    names.resize(std::min<std::size_t>(names.size(), 10));
    log_warning(fmt::format("{} masks in {} have no prediction, and are left out: {}{}", unscored.size(),
                            labels.string(), join(names, ", "), unscored.size() > names.size() ? ", ..." : ""));
  }
  return evaluation;
}

}  // namespace voxgrad
