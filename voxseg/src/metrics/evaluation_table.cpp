// The scores of `evaluate_masks` as a table and as CSV, and their means.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <map>
#include <voxgrad/evaluation.hpp>

#include "atomic_file.hpp"
#include "fail.hpp"
#include "text/text.hpp"
#include "voxels/statistics.hpp"

namespace voxgrad {
namespace {

using namespace data;

constexpr std::string_view csv_header = "case,label,dice,predicted_ml,true_ml,hausdorff95_mm";

struct LabelMean {
  MaskScore score;
  std::int64_t cases = 0;
  std::int64_t without_distance = 0;  ///< the cases that have the label in only one mask
};

std::vector<LabelMean> label_means(const std::vector<MaskScore>& scores) {
  std::map<std::pair<std::int32_t, std::string>, std::vector<MaskScore>> by_label;
  for (const MaskScore& score : scores) by_label[{score.label, score.name}].push_back(score);
  std::vector<LabelMean> means;
  for (const auto& [label, rows] : by_label) {
    LabelMean mean = {.score = rows[0], .cases = std::ssize(rows)};
    mean.score.case_name = "mean";
    for (const auto column :
         {&MaskScore::dice, &MaskScore::predicted_ml, &MaskScore::true_ml, &MaskScore::hausdorff95_mm}) {
      std::vector<double> values;
      for (const MaskScore& row : rows) values.push_back(row.*column);
      mean.score.*column = nan_mean(values);
    }
    for (const MaskScore& row : rows) mean.without_distance += std::isnan(row.hausdorff95_mm) ? 1 : 0;
    means.push_back(mean);
  }
  return means;
}

/// The scores of the labels, and then those of the regions.
std::vector<MaskScore> all_rows(const MaskEvaluation& evaluation) {
  std::vector<MaskScore> rows = evaluation.scores;
  rows.insert(rows.end(), evaluation.regions.begin(), evaluation.regions.end());
  return rows;
}

bool has_names(const std::vector<MaskScore>& rows) {
  return std::ranges::any_of(rows, [](const MaskScore& row) { return !row.name.empty(); });
}

/// "2", or "1+2+3" for a region.
std::string label_text(const MaskScore& row) {
  return row.region.empty() ? std::to_string(row.label) : fmt::format("{}", fmt::join(row.region, "+"));
}

/// With so many decimals, unless they would show less than two digits, as for the volume of a cell.
std::string measure_text(double value, int decimals) {
  return value > 0 && value < std::pow(10, 1 - decimals) ? fmt::format("{:.3g}", value) : fixed(value, decimals, "-");
}

/// A slip on the command line, such as a wildcard after --csv, must not put a table in the place of a mask, a model or
/// another table.
void check_may_replace(const std::filesystem::path& path) {
  std::error_code missing;
  if (!std::filesystem::is_regular_file(path, missing) || std::filesystem::is_empty(path, missing)) return;
  std::string start(csv_header.size(), '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  if (start != csv_header) {
    fail("{}: exists and is not a CSV file of scores, so it is not replaced; choose another name", path.string());
  }
}

}  // namespace

double MaskEvaluation::mean_dice() const {
  std::vector<double> means;
  for (const LabelMean& mean : label_means(scores)) means.push_back(mean.score.dice);
  return nan_mean(means);
}

std::string MaskEvaluation::to_csv() const {
  const std::vector<MaskScore> rows = all_rows(*this);
  const bool with_names = has_names(rows);
  std::string csv = fmt::format("{}{}\n", csv_header, with_names ? ",name" : "");
  const auto number = [](double value) { return std::isnan(value) ? "" : fmt::format("{:.7g}", value); };
  for (const MaskScore& score : rows) {
    csv += fmt::format("{},{},{},{},{},{}{}\n", csv_text(score.case_name), label_text(score), number(score.dice),
                       number(score.predicted_ml), number(score.true_ml), number(score.hausdorff95_mm),
                       with_names ? "," + csv_text(score.name) : "");
  }
  return csv;
}

void MaskEvaluation::save_csv(const std::filesystem::path& path) const {
  check_may_replace(path);
  write_atomically("save_csv", path, to_csv());
}

std::ostream& operator<<(std::ostream& out, const MaskEvaluation& evaluation) {
  std::vector<MaskScore> rows = all_rows(evaluation);
  std::ranges::stable_sort(rows, {}, &MaskScore::case_name);
  std::size_t width = 4;
  std::size_t label_width = 6;
  for (const MaskScore& row : rows) {
    width = std::max(width, row.case_name.size());
    label_width = std::max(label_width, label_text(row).size());
  }
  const auto format_row = [&](const MaskScore& row) {
    return fmt::format("{:<{}}  {:>{}}  {:>6.4f}  {:>12}  {:>10}  {:>8}{}", printable(row.case_name), width,
                       label_text(row), label_width, row.dice, measure_text(row.predicted_ml, 3),
                       measure_text(row.true_ml, 3), measure_text(row.hausdorff95_mm, 2),
                       row.name.empty() ? "" : "  " + printable(row.name));
  };
  out << fmt::format("{:<{}}  {:>{}}    Dice  predicted ml     true ml   HD95 mm{}\n", "case", width, "label",
                     label_width, has_names(rows) ? "  name" : "");
  for (const MaskScore& row : rows) out << format_row(row) << '\n';
  out << '\n';
  std::vector<LabelMean> means = label_means(evaluation.scores);
  std::ranges::copy(label_means(evaluation.regions), std::back_inserter(means));
  for (const LabelMean& mean : means) {
    out << format_row(mean.score);
    if (mean.without_distance > 0) {
      out << fmt::format("  (HD95 leaves out {} of {} cases, where one mask lacks the label)", mean.without_distance,
                         mean.cases);
    }
    out << '\n';
  }
  out << '\n';
  if (!evaluation.unpredicted.empty() || !evaluation.problems.empty()) {
    out << fmt::format("The means leave out {} cases that have no prediction, and {} that could not be scored.\n",
                       evaluation.unpredicted.size(), evaluation.problems.size());
  }
  return out << "mean Dice " << fixed(evaluation.mean_dice(), 4, "-") << '\n';
}

}  // namespace voxgrad
