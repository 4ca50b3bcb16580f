// Marks the questions and the exercise of docs/walkthroughs/13_speed.md.
#pragma once
#include <voxgrad/conv.hpp>

#include "marking.hpp"

using Multiply = std::function<double(double a, double b)>;

inline void question_1(const Numbers& rows_and_columns) {
  const vg::Tensor w = vg::zeros({1, 16, 3, 3, 3});
  const vg::Tensor y = vg::conv3d(vg::zeros({1, 16, 10, 10, 10}), w);
  mark(1, rows_and_columns, numbers(vg::Shape{y.numel(), w.numel()}));
}

inline void question_2(const Numbers& plain_and_winograd) {
  mark(2, plain_and_winograd, {std::pow(2 * 3, 3), std::pow(4, 3)});
}

inline void check_winograd_row(
    const std::function<Numbers(const Numbers&, const Numbers&, const Multiply&)>& convolve) {
  const auto try_on = [&](const Numbers& x, const std::string& hint) {
    const Numbers w = {2, 7, -3};
    const Numbers truth = numbers(vg::conv3d(row(x), row(w)));
    std::size_t products = 0;
    const Multiply counted = [&](double a, double b) {
      ++products;
      return a * b;
    };
    require(agree(convolve(x, w, counted), truth), hint);
    require(products <= 2 * truth.size() + 2, "That is too many products. Each pair of outputs needs only four.");
    require(agree(convolve(x, w, [](double, double) { return 0.0; }), Numbers(truth.size())),
            "Make every product with `times`.");
  };
  try_on({1, 2, 0, 3}, "Four inputs are one tile, as on the page.");
  try_on({1, 2, 0, 3, 1, 5, -2, 4, 8, 6}, "A tile reads four inputs, but the next one starts only two further on.");
  try_on({1, 2, 0, 3, 1, 5, -2}, "Seven inputs give five outputs, so the last tile is only half there.");
}
