#include "2_tape.hpp"

#include "gradient_check.hpp"

int main() {
  check("backward runs the entries from the last to the first", [] {
    const Variable loss(Tensor({1}));
    std::vector<int> order;
    double first_gradient = 0;
    Tape tape;
    for (const int entry : {0, 1, 2}) tape.record([&order, entry] { order.push_back(entry); });
    tape.record([&] { first_gradient = loss.grad(0); });
    tape.backward(loss);
    expect_equal(order, {2, 1, 0}, "An entry can run only after all that used its result, and those came later.");
    expect(first_gradient == 1, "The loss's gradient with respect to itself is 1. Set it before any entry runs.");
    expect(tape.entries.empty(), "Leave the tape empty, so that no entry can run twice.");
  });
  check("mul computes products and their gradients", [] {
    const Variable a(Tensor({1}, {3}));
    const Variable b(Tensor({1}, {2}));
    Tape tape;
    const Variable y = mul(tape, a, b);
    expect_equal(numbers(y.value), {6}, "y is a times b.");
    expect_recorded(tape, y, "mul");
    tape.backward(y);
    expect_equal(Numbers{a.grad(0), b.grad(0)}, {2, 3}, "The derivative of a * b with respect to a is the VALUE of b.");
  });
  check("a variable that is used twice gets both gradients", [] {
    const Variable e(Tensor({1}, {5}));
    Tape tape;
    tape.backward(mul(tape, e, e));
    expect_equal(numbers(e.grad), {10}, "Add to a gradient with +=. Another use may have put its share there.");
  });
  check("mul follows the chain rule: (3 * 2 + 1 - 2) squared", [] {
    const Variable w(Tensor({1}, {3}));
    const Variable b(Tensor({1}, {1}));
    Tape tape;
    const Variable y = add(tape, mul(tape, w, Variable(Tensor({1}, {2}))), b);
    const Variable e = add(tape, y, Variable(Tensor({1}, {-2})));
    tape.backward(mul(tape, e, e));
    expect_equal(Numbers{w.grad(0), b.grad(0)}, {20, 10}, "Multiply the operation's own derivative by y.grad.");
  });
  check("relu keeps what is positive", [] {
    Tape tape;
    const Variable x(Tensor({3}, {-2, 0.5, 3}));
    expect_equal(numbers(relu(tape, x).value), {0, 0.5, 3}, "A negative element becomes 0, and the others stay.");
    expect_equal(numbers(x.value), {-2, 0.5, 3}, "Write into a new tensor. A copy of a handle shares x's numbers.");
  });
  check("sum adds all the elements", [] {
    Tape tape;
    const Variable y = sum(tape, Variable(Tensor({2, 2}, {1, 2, 3, 4})));
    expect_equal(y.value.shape, {1}, "The result is one number: `Variable y(Tensor({1}));`.");
    expect_equal(numbers(y.value), {10}, "Loop over the shape of x, not that of y.");
  });
  check("the gradients agree with finite differences", [] {
    const Variable x(random_tensor({2, 3}));
    const Variable other(random_tensor({2, 3}));
    expect_right_gradient([&](Tape& tape) { return sum(tape, x); }, x, "In sum, every element gets y.grad(0).");
    expect_right_gradient([&](Tape& tape) { return mul(tape, other, x); }, x, "In mul, b gets y.grad times a.");
    expect_right_gradient([&](Tape& tape) { return relu(tape, x); }, x,
                          "In relu, y.grad passes where the VALUE of x is positive, and nothing passes elsewhere.");
  });
  finish(2, "core/src/tape/backward.cpp");
}
