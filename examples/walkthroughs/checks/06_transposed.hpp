// Marks the questions and the exercise of docs/walkthroughs/06_transposed.md.
#pragma once
#include <voxgrad/conv.hpp>
#include <voxgrad/winograd.hpp>

#include "marking.hpp"

inline Numbers transposed_by_the_library(const Numbers& x, const Numbers& w, int stride, int padding) {
  return numbers(vg::conv_transpose3d(row(x), row(w), {}, {.stride = {1, 1, stride}, .padding = {0, 0, padding}}));
}

inline void question_1(const Numbers& shape) {
  const vg::Tensor x = vg::zeros({1, 6, 3, 4, 5});
  mark(1, shape, numbers(vg::conv_transpose3d(x, vg::zeros({6, 2, 4, 4, 4}), {}, {.stride = 3, .padding = 1}).shape()));
}

inline void question_2(const Numbers& w) {
  mark(2, w.size() == 3 ? transposed_by_the_library({2, 4, 8}, w, 2, 1) : w, {2, 3, 4, 6, 8});
}

inline void check_transposed(const std::function<Numbers(const Numbers&, const Numbers&, int, int)>& transposed) {
  vg::set_winograd_enabled(false);  // so that a zero is exactly zero
  const auto is_right = [&](const Numbers& w, int stride, int padding) {
    const Numbers x = {2, -1, 1, 5};
    return agree(transposed(x, w, stride, padding), transposed_by_the_library(x, w, stride, padding));
  };
  require(is_right({1, 2, 1}, 1, 0), "The first output is x[0] * w[0] alone. How many zeros must lie before x[0]?");
  require(is_right({1, 2, 3}, 1, 0), "As the window slides right, x[0] meets its weights from the LAST to the first.");
  require(is_right({1, 2, 3}, 2, 0), "A stride spreads the inputs apart: put stride - 1 zeros BETWEEN neighbours.");
  require(is_right({1, 2, 3, 4}, 3, 2), "Padding cuts outputs off, so it means FEWER zeros at each end.");
}
