// Marks the questions and the exercise of docs/walkthroughs/08_sgd.md.
#pragma once
#include "../common/valley.hpp"
#include "marking.hpp"

using Gradient = std::function<Numbers(const Numbers& w)>;

inline void question_1(const Numbers& b) {
  const Path path = descend({.lr = 0.1, .momentum = 0.5}, 3);
  mark(1, b, {path.b[1], path.b[2]});
}

inline void question_2(const Numbers& length) {
  const vg::Tensor w = vg::zeros({}, vg::DType::Float64).set_requires_grad();
  w.set_grad(vg::ones_like(w));
  vg::SGD sgd({w}, {.lr = 0.1, .momentum = 0.9});
  for (int step = 0; step < 200; ++step) sgd.step();
  const double before = w.item();
  sgd.step();
  mark(2, length, {before - w.item()});
}

inline void check_adam(const std::function<Numbers(const Numbers&, const Gradient&, double, int)>& adam) {
  const Gradient of_the_valley = [](const Numbers& w) { return Numbers{w[0], 12 * w[1]}; };
  const auto is_right = [&](int steps) {
    const vg::Tensor w = vg::tensor({10, 2}, vg::DType::Float64).set_requires_grad();
    vg::Adam optimizer({w}, {.lr = 0.5});
    for (int step = 0; step < steps; ++step) {
      w.set_grad(vg::tensor(of_the_valley(numbers(w))));
      optimizer.step();
    }
    return agree(adam({10, 2}, of_the_valley, 0.5, steps), numbers(w));
  };
  require(is_right(1), "The first step should move each parameter by the rate. Are m and v corrected for their start?");
  require(is_right(2), "Each parameter keeps its own m and v from step to step. Keep them UNcorrected.");
  require(is_right(30), "After t steps of a steady gradient g, m is (1 - 0.9^t) g. What is v?");
}
