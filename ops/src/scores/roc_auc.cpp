#include <cmath>
#include <voxgrad/compare.hpp>
#include <voxgrad/indexing.hpp>
#include <voxgrad/scores.hpp>

#include "checks.hpp"
#include "log.hpp"

namespace voxgrad {
namespace {

// Walks up the scores. Each positive beats the negatives below it, and half of those that it ties with.
double share_of_pairs_won(const Tensor& scores, const Tensor& is_positive) {
  const auto [sorted, order] = sort(scores);
  const std::vector<double> score = sorted.to_vector<double>();
  const std::vector<bool> positive = gather(is_positive, 0, order).to_vector<bool>();
  double wins = 0;
  double negatives_below = 0;
  for (std::size_t i = 0; i < score.size();) {
    double positives = 0;
    double negatives = 0;
    for (const double tie = score[i]; i < score.size() && score[i] == tie; ++i) ++(positive[i] ? positives : negatives);
    wins += positives * (negatives_below + negatives / 2);
    negatives_below += negatives;
  }
  const double pairs = negatives_below * (static_cast<double>(score.size()) - negatives_below);
  return pairs > 0 ? wins / pairs : NAN;
}

// Bool (N, C): whether each sample counts as positive for each column of the scores.
Tensor positives_of(const Tensor& truth, std::int64_t columns) {
  const bool names_classes = truth.size(1) != columns;
  const std::int64_t classes = names_classes ? columns : 2;
  for (const double label : truth.to_vector<double>()) {
    if (label >= 0 && label < static_cast<double>(classes) && label == std::floor(label)) continue;
    fail("roc_auc: expected whole numbers from 0 to {} as the truth, but found {}", classes - 1, label);
  }
  return names_classes ? truth == arange(columns) : truth == 1;
}

}  // namespace

double roc_auc(const Tensor& scores, const Tensor& truth) {
  check_defined("roc_auc", "scores", scores);
  check_defined("roc_auc", "truth", truth);
  const auto as_table = [](const Tensor& x) { return (x.dim() == 1 ? x.unsqueeze(1) : x).to(DType::Float64); };
  const Tensor table = as_table(scores.detach());
  const Tensor labels = as_table(truth.detach());
  if (table.dim() != 2 || table.numel() == 0 ||
      (labels.shape() != table.shape() && labels.shape() != Shape{table.size(0), 1})) {
    fail("roc_auc: expected scores (N) or (N, C), not empty, and a truth (N) or of their shape, but got {} and {}",
         to_string(scores.shape()), to_string(truth.shape()));
  }
  if (sum(isnan(table)).item() > 0) fail("roc_auc: expected scores that can be ranked, but found NaN");

  const std::int64_t columns = table.size(1);
  const Tensor is_positive = positives_of(labels, columns);
  double total = 0;
  for (std::int64_t c = 0; c < columns; ++c) {
    const double area = share_of_pairs_won(table.select(1, c), is_positive.select(1, c));
    if (std::isnan(area)) {
      log_warning_once(fmt::format("roc_auc is NaN, as all samples or none are of class {}", columns == 1 ? 1 : c));
    }
    total += area;
  }
  return total / static_cast<double>(columns);
}

}  // namespace voxgrad
