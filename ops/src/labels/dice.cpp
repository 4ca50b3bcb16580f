#include <cmath>
#include <numeric>
#include <voxgrad/dice.hpp>

#include "checks.hpp"

namespace voxgrad {

std::vector<double> dice_scores(const Tensor& prediction, const Tensor& truth, std::int64_t classes,
                                const DiceOptions& options) {
  check_defined("dice_scores", "prediction", prediction);
  check_shape("dice_scores", "truth", truth, prediction.shape());
  if (is_floating_point(prediction.dtype()) || is_floating_point(truth.dtype())) {
    fail("dice_scores: expected whole-number labels, but prediction is {} and truth is {}; take the argmax of logits",
         to_string(prediction.dtype()), to_string(truth.dtype()));
  }
  if (classes < 1) fail("dice_scores: expected at least 1 class, but got {}", classes);

  const std::vector<std::int32_t> found = prediction.to_vector<std::int32_t>();
  const std::vector<std::int32_t> wanted = truth.to_vector<std::int32_t>();
  std::vector<std::int64_t> right(classes);
  std::vector<std::int64_t> wrong(classes);
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (wanted[i] == options.ignore_index) continue;
    for (const std::int32_t label : {found[i], wanted[i]}) {
      if (label < 0 || label >= classes) fail("dice_scores: expected labels in [0, {}), but found {}", classes, label);
    }
    if (found[i] == wanted[i]) {
      ++right[found[i]];
    } else {
      ++wrong[found[i]];
      ++wrong[wanted[i]];
    }
  }

  std::vector<double> scores(classes, NAN);
  for (std::int64_t c = 0; c < classes; ++c) {
    if (right[c] + wrong[c] > 0) scores[c] = 2.0 * right[c] / (2.0 * right[c] + wrong[c]);
  }
  return scores;
}

double mean_dice(const Tensor& prediction, const Tensor& truth, std::int64_t classes, const DiceOptions& options) {
  std::vector<double> scores = dice_scores(prediction, truth, classes, options);
  scores.erase(scores.begin());  // the background
  std::erase_if(scores, [](double score) { return std::isnan(score); });
  return scores.empty() ? NAN : std::accumulate(scores.begin(), scores.end(), 0.0) / std::ssize(scores);
}

}  // namespace voxgrad
