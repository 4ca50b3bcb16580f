#include "4_conv_gradients.hpp"

#include "gradient_check.hpp"

int main() {
  check("the input gradient is that of lesson 5", [] {
    expect_equal(numbers(conv_input_grad(row({2, -1, 1}), kernel({1, 2, 3}), {1, 1, 1, 5}, {})), {2, 3, 5, -1, 3},
                 "Each product x * w gives dy * w to its x. One x is in several products, so add.");
  });
  check("the weight gradient is that of lesson 5", [] {
    expect_equal(numbers(conv_weight_grad(row({2, -1, 1}), row({1, 2, 0, 3, 1}), {1, 1, 1, 1, 3}, {})), {0, 7, -2},
                 "Each product x * w gives dy * x to its w. One w is in several products, so add.");
  });
  check("conv agrees with finite differences, with a stride, padding and channels", [] {
    const Variable x(random_tensor({2, 3, 4, 5}));
    const Variable w(random_tensor({3, 2, 2, 3, 2}));
    const ConvSettings settings = {.stride = 2, .padding = 1};
    const auto op = [&](Tape& tape) { return conv(tape, x, w, settings); };
    Tape tape;
    expect_equal(numbers(op(tape).value), numbers(conv_forward(x.value, w.value, settings)), "Call conv_forward.");
    expect_right_gradient(op, x, "x.grad is wrong. Is it made from y.GRAD and w.VALUE, with the same settings?");
    expect_right_gradient(op, w, "w.grad is wrong. Is it made from y.GRAD and x.VALUE, with the same settings?");
  });
  check("add_bias adds one number to each channel", [] {
    const Variable x(Tensor({2, 1, 1, 2}, {1, 2, 3, 4}));
    const Variable bias(Tensor({2}, {10, 20}));
    const auto op = [&](Tape& tape) { return add_bias(tape, x, bias); };
    Tape tape;
    expect_equal(numbers(op(tape).value), {11, 12, 23, 24}, "The channel is element 0 of a voxel's index.");
    expect_right_gradient(op, x, "x gets y.grad unchanged.");
    expect_right_gradient(op, bias, "A bias is used at every voxel of its channel, so it gets the sum of their dy.");
  });
  finish(4, "ops/src/weighted/conv.cpp");
}
