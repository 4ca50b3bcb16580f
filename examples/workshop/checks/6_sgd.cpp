#include "6_sgd.hpp"

#include "check.hpp"

int main() {
  check("zero_grad clears the gradients that the caller sees", [] {
    const Variable a(Tensor({2}, {1, 2}));
    const Variable b(Tensor({1, 1}, {3}));
    a.grad(1) = b.grad(0, 0) = 7;
    SGD({a, b}, 0.1, 0).zero_grad();
    expect_equal(Numbers{a.grad(1), b.grad(0, 0)}, {0, 0},
                 "Write zeros INTO each gradient. Assigning a new tensor changes only the optimizer's handle.");
    expect_equal(numbers(a.value), {1, 2}, "The values must stay as they are.");
  });
  check("a step goes against the gradient", [] {
    const Variable a(Tensor({2}, {3, 1}));
    const Variable b(Tensor({1}, {5}));
    accumulate(a.grad, Tensor({2}, {20, 10}));
    b.grad(0) = -20;
    SGD({a, b}, 0.05, 0).step();
    expect_equal(numbers(a.value), {2, 0.5}, "Update the velocity first. Then SUBTRACT, writing into the value.");
    expect_equal(numbers(b.value), {6}, "Every parameter moves, each with its own velocity.");
  });
  check("momentum follows the table of lesson 8", [] {
    const Variable a(Tensor({1}, {10}));
    SGD sgd({a}, 0.1, 0.5);
    Numbers path;
    for (int step = 0; step < 3; ++step) {
      sgd.zero_grad();
      a.grad(0) = a.value(0);
      sgd.step();
      path.push_back(a.value(0));
    }
    expect_equal(path, {9, 7.6, 6.14}, "The velocity lasts from one step to the next, and zero_grad leaves it alone.");
  });
  check("the learning rate can change between steps", [] {
    const Variable a(Tensor({1}));
    SGD sgd({a}, 1, 0.5);
    a.grad(0) = 4;
    sgd.step();
    sgd.learning_rate = 0.1;
    sgd.step();
    expect_equal(numbers(a.value), {-4.6}, "The velocity sums plain gradients. The rate comes in only at the update.");
  });
  check("your framework learns a hidden kernel from examples", [] {
    const Tensor minus_hidden = kernel({-1, 2, -0.5});
    const Variable w(kernel({0, 0, 0}));
    SGD sgd({w}, 0.02, 0.5);
    for (int step = 0; step < 200; ++step) {
      const Variable x(random_tensor({1, 1, 1, 20}));
      Tape tape;
      const Variable error = add(tape, conv(tape, x, w, {}), Variable(conv_forward(x.value, minus_hidden, {})));
      sgd.zero_grad();
      tape.backward(sum(tape, mul(tape, error, error)));
      sgd.step();
    }
    expect_equal(numbers(w.value), {1, -2, 0.5}, "This uses steps 2 to 4 too. Do their checks still pass?");
  });
  finish(6, "core/src/kernels/optimizer.cpp");
}
