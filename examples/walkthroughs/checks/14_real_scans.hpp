// Marks the questions and the exercise of docs/walkthroughs/14_real_scans.md.
#pragma once
#include <numeric>
#include <voxgrad/sliding_window.hpp>

#include "marking.hpp"

using Predictor = std::function<Numbers(const Numbers& window)>;

inline void question_1(const Numbers& sizes) { mark(1, sizes, {40 * 5 / 2.0, 200 * 0.5 / 2, 300 * 0.5 / 2}); }

inline void question_2(const Numbers& millilitres) { mark(2, millilitres, {8000 * (5 * 0.5 * 0.5) / 1000}); }

inline void check_slide(const std::function<Numbers(const Numbers&, const Predictor&, int, int)>& slide) {
  // As with a network, this predictor's answer for an element depends on where in the window the element lies.
  const Predictor running_sum = [](Numbers window) {
    require(window.size() == 4, "The predictor must be given exactly `size` numbers, even at the end of the row.");
    std::partial_sum(window.begin(), window.end(), window.begin());
    return window;
  };
  const auto is_right = [&](const Numbers& x, int step) {
    const auto on_tensors = [&](const vg::Tensor& window) { return row(running_sum(numbers(window))); };
    const vg::SlidingWindowOptions options = {.roi_size = {1, 1, 4}, .overlap = 1 - step / 4.0};
    return agree(slide(x, running_sum, 4, step), numbers(vg::sliding_window_inference(row(x), on_tensors, options)));
  };
  require(is_right({1, 2, 0, 3, 1, 5, 2, 4}, 4), "Two windows side by side: put each answer where its window lay.");
  require(is_right({1, 2, 0, 3, 1, 5, 2, 4}, 2), "Where windows overlap, take the MEAN. The ends are covered once.");
  require(is_right({1, 2, 0, 3, 1, 5, 2, 4, 7}, 3), "Nine numbers at step 3 need windows at 0, 3 and 5, once each.");
}
