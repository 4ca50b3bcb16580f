// Marks the questions and the exercise of docs/walkthroughs/02_tape.md.
#pragma once
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/tape.hpp>

#include "marking.hpp"

inline void question_1(const Numbers& da_and_db) {
  const vg::Tensor a = vg::full({}, 2).set_requires_grad();
  const vg::Tensor b = vg::full({}, 5).set_requires_grad();
  vg::Tape tape;
  tape.backward((a + b) * a);
  mark(1, da_and_db, {a.grad().item(), b.grad().item()});
}

inline void question_2(const Numbers& rate) {
  mark(2, rate.empty() ? Numbers() : Numbers{(3 - rate[0] * 20) * 2 + (1 - rate[0] * 10)}, {2});
}

inline void check_chain(const std::function<double(double, const Numbers&)>& gradient_of_chain) {
  const auto is_right = [&](double value, const Numbers& inputs) {
    const vg::Tensor w = vg::full({}, value, vg::DType::Float64).set_requires_grad();
    vg::Tape tape;
    vg::Tensor h = vg::ones_like(w);
    for (const double x : inputs) h = w * h * h + x;
    tape.backward(h * h);
    return agree({gradient_of_chain(value, inputs)}, numbers(w.grad()));
  };
  require(is_right(0.5, {2}), "One input already goes wrong. A line's derivatives use the h that went INTO that line.");
  require(is_right(0.5, {2, -1}), "w is used in every line, so its gradients add. h is used twice in each line.");
  require(is_right(-0.7, {0.3, 1, -0.4, 0.9, 0.2}), "Visit the lines from the last to the first, each with its own h.");
}
