// Marks the questions and the exercise of docs/walkthroughs/11_own_op.md.
#pragma once
#include <sstream>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/gradcheck.hpp>
#include <voxgrad/tape.hpp>

#include "marking.hpp"

inline void question_1(const Numbers& dt) {
  const auto loss = [](double t) { return 1 * (-3 + t) + 2 * (-5 + t) + 4 * 0 + 8 * (6 - t); };
  mark(1, dt, {(loss(2.5) - loss(1.5)) / (2.5 - 1.5)});
}

inline void question_2(const Numbers& given_and_true) {
  const auto hasty_square = [](const vg::Tensor& x) {
    const vg::Tensor y = x.detach() * x.detach();
    return vg::record("square", {x}, y, {.saved = {x}}, [](vg::Backward& back) { back.give(0, 2 * back.saved(0)); });
  };
  const auto gradient = [](const auto& square) {
    const vg::Tensor x = vg::full({}, 3).set_requires_grad();
    vg::Tape tape;
    tape.backward(5 * square(x));
    return x.grad().item();
  };
  mark(2, given_and_true, {gradient(hasty_square), gradient([](const vg::Tensor& x) { return x * x; })});
}

inline void check_unit_length(const std::function<vg::Tensor(const vg::Tensor&)>& unit_length) {
  require(agree(numbers(unit_length(vg::tensor({3, -4}, vg::DType::Float64))), {0.6, -0.8}),
          "(3, -4) has the length 5, so it becomes (0.6, -0.8).");

  const vg::Tensor x = vg::tensor({1, -2, 3}, vg::DType::Float64).set_requires_grad();
  {
    const vg::Tape tape;
    require(unit_length(x).requires_grad(), "Return what vg::record returns.");
    require(tape.entries().size() == 1, "Make one entry on the tape: compute with plain doubles, and then record.");
  }
  const vg::GradcheckResult result = vg::gradcheck([&](const auto& in) { return unit_length(in[0]); }, {x});
  std::ostringstream hint;
  hint << "Every x[i] is part of the length, and so it affects EVERY output.\n" << result;
  require(static_cast<bool>(result), hint.str());
}
