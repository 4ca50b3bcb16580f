// Compares the gradients from a tape with finite differences, which need only the forward computation.
#pragma once
#include "2_tape.hpp"
#include "check.hpp"

inline const std::string capture_hint =
    "A backward function runs after its op has returned, when the op's variables are gone.\n"
    "        So it must capture with [=], which copies them, and never with [&].";

/// Checks, before any backward function has run, that the op has recorded one which holds a copy of its result `y`.
inline void expect_recorded(const Tape& tape, const Variable& y, const std::string& op = "The op") {
  expect(!tape.entries.empty(), op + " must record a backward function, as `add` does.");
  expect(y.grad.storage.use_count() > 1,
         op + " must read its result's grad from a copy of the result.\n        " + capture_hint);
}

/// `op(tape)` computes a variable from `input`. The loss is a sum of its elements with random factors, so that a
/// backward function which ignores dy is caught. The gradient starts at 1, to catch one that overwrites it.
template <class Op>
void expect_right_gradient(const Op& op, const Variable& input, const std::string& hint) {
  Tape unused;
  const Numbers before = numbers(input.value);
  const auto copies_before = input.grad.storage.use_count();
  const Variable y = op(unused);
  const bool holds_input = input.grad.storage.use_count() > copies_before;
  const Variable factors(random_tensor(y.value.shape));
  expect(numbers(input.value) == before,
         "The op changed its input. A copy of a Tensor shares its numbers: clone() it.");
  expect_recorded(unused, y);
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
  expect(holds_input, "The gradient is right only because the input still exists here.\n        " + capture_hint);
}
