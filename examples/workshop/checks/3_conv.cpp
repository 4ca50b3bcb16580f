#include "3_conv.hpp"

#include "check.hpp"

int main() {
  check("conv_size counts the places where the kernel fits", [] {
    expect(conv_size(5, 3, {}) == 3, "A kernel of 3 fits on 5 inputs in 3 places. The first place counts too.");
    expect(conv_size(5, 3, {.padding = 1}) == 5, "Padding lies at BOTH ends.");
    expect(conv_size(5, 3, {.stride = 2}) == 2, "Place the kernel once, then count how many whole strides are left.");
    expect(conv_size(8, 3, {.stride = 2, .padding = 1}) == 4, "A stride that does not fit wholly does not count.");
  });
  check("for_each_product visits each product once", [] {
    int products = 0;
    const auto count_one = [&](const Index& x, const Index& w, const Index& y) {
      expect(x.size() == 4 && w.size() == 5 && y.size() == 4, "The indices of x, w and y have 4, 5 and 4 numbers.");
      expect(w[0] == y[0] && w[1] == x[0], "w's index starts with y's channel, and then has x's channel.");
      ++products;
    };
    for_each_product({1, 1, 1, 5}, {1, 1, 1, 1, 3}, {}, count_one);
    expect_equal(std::vector{products}, {9}, "Three outputs with a kernel of 3 make nine products.");
    products = 0;
    for_each_product({2, 2, 2, 2}, {3, 2, 1, 1, 1}, {}, count_one);
    expect_equal(std::vector{products}, {48}, "Each of the 3 * 8 outputs reads each of the 2 input channels once.");
  });
  check("a row convolves as in lesson 4", [] {
    const Numbers y = numbers(conv_forward(row({1, 2, 0, 3, 1}), kernel({1, 2, 3}), {}));
    expect(y != Numbers{7, 9, 7}, "The kernel is reversed. Its element 0 meets the first input of the window.");
    expect_equal(y, {5, 11, 9}, "Each output is the SUM of its three products.");
  });
  check("the stride moves the window", [] {
    expect_equal(numbers(conv_forward(row({1, 2, 0, 3, 1}), kernel({1, 2, 3}), {.stride = 2})), {5, 9},
                 "The stride multiplies the output's position, and not the position in the kernel.");
  });
  check("products in the padding are left out", [] {
    const Shape shape = {1, 2, 3, 4};
    for_each_product(shape, {1, 1, 3, 3, 3}, {.padding = 1}, [&](const Index& x, const Index&, const Index&) {
      for (int axis = 1; axis <= 3; ++axis) {
        expect(x[axis] >= 0 && x[axis] < shape[axis], "Skip a product whose input is outside x, on either side.");
      }
    });
    const Tensor y =
        conv_forward(Tensor({1, 3, 3, 3}, Numbers(27, 1)), Tensor({1, 1, 3, 3, 3}, Numbers(27, 1)), {.padding = 1});
    expect_equal(Numbers{y(0, 0, 0, 0), y(0, 1, 1, 1), y(0, 2, 2, 2)}, {8, 27, 8},
                 "With padding 1 the first window starts at position -1: subtract the padding.");
  });
  check("channels and three different axes work together", [] {
    // A weight with a single 1 copies one input channel, shifted, into one output channel.
    const Tensor x = random_tensor({2, 5, 6, 8});
    const Tensor w({3, 2, 2, 3, 4});
    w(2, 1, 0, 1, 3) = 1;
    const Tensor y = conv_forward(x, w, {.stride = 2, .padding = 1});
    expect_equal(y.shape, {3, 3, 3, 4}, "Take y's shape from conv_shape.");
    expect_equal(Numbers{y(2, 1, 2, 0), y(2, 2, 1, 2), y(0, 1, 2, 0)}, {x(1, 1, 4, 2), x(1, 3, 2, 6), 0},
                 "Along each axis, input = output * stride + place in the kernel - padding. Are two axes mixed up?");
  });
  finish(3, "core/src/kernels/conv/reference.cpp");
}
