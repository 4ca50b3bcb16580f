#include "5_transposed.hpp"

#include "gradient_check.hpp"

int main() {
  check("transposed_size undoes conv_size", [] {
    expect(transposed_size(3, 3, {}) == 5, "The last copy of the kernel starts at position input_size - 1.");
    expect(transposed_size(3, 3, {.stride = 2}) == 7, "Three copies have only two strides between them.");
    expect(transposed_size(4, 4, {.stride = 2, .padding = 1}) == 8, "Here padding is CUT from both ends.");
  });
  check("a row grows as in lesson 6", [] {
    Tape tape;
    const Variable y = conv_transpose(tape, Variable(row({2, -1, 1})), Variable(kernel({1, 2, 3})), {.stride = 2});
    expect_equal(numbers(y.value), {2, 4, 5, -2, -2, 2, 3}, "The output is conv_input_grad, with x in the role of dy.");
  });
  check("its gradients agree with finite differences", [] {
    const Variable x(random_tensor({2, 2, 3, 4}));
    const Variable w(random_tensor({2, 3, 3, 2, 4}));
    const auto op = [&](Tape& tape) { return conv_transpose(tape, x, w, {.stride = 2, .padding = 1}); };
    try {
      expect_right_gradient(op, x, "x.grad is wrong. Going from the large shape to the small one is conv_forward.");
      expect_right_gradient(op, w, "w.grad is wrong. In conv_weight_grad, x and dy change roles.");
    } catch (const std::out_of_range&) {
      expect(false, "An index left its tensor. conv_weight_grad wants the SMALL volume first, which here is x.value.");
    }
  });
  finish(5, "ops/src/weighted/conv.cpp");
}
