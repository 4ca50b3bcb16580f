// Marks the questions and the exercise of docs/walkthroughs/09_segmentation.md.
#pragma once
#include <voxgrad/compare.hpp>
#include <voxgrad/loss.hpp>
#include <voxgrad/metrics.hpp>
#include <voxgrad/reduce.hpp>

#include "marking.hpp"

using Labels = std::vector<int>;

inline void question_1(const Numbers& accuracy_and_dice) {
  const vg::Tensor truth = vg::zeros({100, 10, 10}, vg::DType::Int32);
  const vg::Tensor prediction = vg::zeros_like(truth);
  truth.slice(0, 50, 52).fill_(1);
  prediction.slice(0, 51, 53).fill_(1);
  mark(1, accuracy_and_dice, {vg::mean(prediction == truth).item(), vg::mean_dice(prediction, truth, 2)});
}

inline void question_2(const Numbers& loss) {
  mark(2, loss, numbers(vg::cross_entropy(vg::zeros({1, 3}), vg::zeros({1}, vg::DType::Int32))));
}

inline void check_mean_dice(const std::function<double(const Labels&, const Labels&, int)>& mean_dice) {
  const auto is_right = [&](const Labels& prediction, const Labels& truth, int classes) {
    return agree({mean_dice(prediction, truth, classes)},
                 {vg::mean_dice(vg::tensor(prediction), vg::tensor(truth), classes)});
  };
  require(is_right({0, 0, 0, 1, 1, 1, 1, 0}, {0, 0, 0, 0, 1, 1, 0, 0}, 2),
          "With two classes the mean is the score of class 1 alone. Beware of dividing whole numbers.");
  require(is_right({1, 1, 1, 1, 2, 1, 0}, {1, 1, 1, 1, 2, 2, 2}, 3), "Score each class by itself, and then average.");
  require(is_right({0, 1, 1, 0}, {0, 1, 0, 0}, 4), "A class that is in neither list has no score. Leave it out.");
  require(is_right({2, 1, 1, 0}, {0, 1, 1, 0}, 3), "A class that is predicted but is not there does have a score: 0.");
}
