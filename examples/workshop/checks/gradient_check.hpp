// Compares the gradients from a tape with finite differences, which need only the forward computation.
#pragma once
#include "2_tape.hpp"
#include "check.hpp"

/// `op(tape)` computes a variable from `input`. The loss is a sum of its elements with random factors, so that a
/// backward function which ignores dy is caught. The gradient starts at 1, to catch one that overwrites it.
template <class Op>
void expect_right_gradient(const Op& op, const Variable& input, const std::string& hint) {
  Tape unused;
  const Numbers before = numbers(input.value);
  const Variable factors(random_tensor(op(unused).value.shape));
  expect(numbers(input.value) == before,
         "The op changed its input. A copy of a Tensor shares its numbers: clone() it.");
  const auto loss = [&](Tape& tape) { return sum(tape, mul(tape, op(tape), factors)); };

  Numbers estimates;
  for_each_index(input.value.shape, [&](const Index& i) {
    const double nudge = 1e-6;
    const double original = input.value.at(i);
    Tape ignored;
    input.value.at(i) = original + nudge;
    const double above = loss(ignored).value(0);
    input.value.at(i) = original - nudge;
    const double below = loss(ignored).value(0);
    input.value.at(i) = original;
    estimates.push_back((above - below) / (2 * nudge));
    input.grad.at(i) = 1;
  });

  Tape tape;
  tape.backward(loss(tape));
  Numbers added = numbers(input.grad);
  for (std::size_t i = 0; i < added.size(); ++i) {
    expect(std::abs(added[i] - estimates[i]) > 1e-7, "A gradient replaced what grad held. Add to grad instead.");
    added[i] -= 1;
  }
  expect_equal(added, estimates, hint);
}
