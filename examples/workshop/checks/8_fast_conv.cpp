#include "8_fast_conv.hpp"

#include <ctime>

#include "check.hpp"

namespace {

template <class Work>
double milliseconds(const Work& work) {
  const std::clock_t start = std::clock();
  work();
  return 1000.0 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

}  // namespace

int main() {
  check("im2col puts each window in a column", [] {
    const Tensor columns = im2col(row({1, 2, 0, 3, 1}), {7, 1, 1, 1, 2}, {});
    expect_equal(columns.shape, {2, 4}, "A kernel of 2 gives 2 rows, and 4 output voxels give 4 columns.");
    expect_equal(numbers(columns), {1, 2, 0, 3, 2, 0, 3, 1}, "Column j holds the inputs that output j reads.");
    expect_equal(numbers(im2col(Tensor({2, 1, 1, 3}, {1, 2, 3, 4, 5, 6}), {1, 2, 1, 1, 2}, {})),
                 {1, 2, 2, 3, 4, 5, 5, 6}, "All the rows of input channel 0 come before those of channel 1.");
    expect_equal(numbers(im2col(row({1, 2, 0, 3, 1}), {1, 1, 1, 1, 3}, {.stride = 2})), {1, 0, 2, 3, 0, 1},
                 "With a stride of 2 there are two windows. Pass the settings on.");
  });
  check("matmul multiplies matrices", [] {
    const Tensor c = matmul(Tensor({2, 3}, {1, 2, 3, -1, 0, 1}), Tensor({3, 4}, {1, 2, 0, 3, 2, 0, 3, 1, 0, 3, 1, 4}));
    expect_equal(c.shape, {2, 4}, "The result has the rows of a and the columns of b.");
    expect_equal(numbers(c), {5, 11, 9, 17, -1, 1, 1, 1}, "c(row, column) sums a(row, k) * b(k, column) over k.");
  });
  check("fast_conv_forward agrees with conv_forward", [] {
    const Tensor x = random_tensor({2, 5, 6, 7});
    const Tensor w = random_tensor({3, 2, 2, 3, 4});
    for (const ConvSettings settings : {ConvSettings{}, {.padding = 1}, {.stride = 2, .padding = 2}}) {
      const Tensor y = fast_conv_forward(x, w, settings);
      expect_equal(y.shape, conv_shape(x.shape, w.shape, settings), "Reshape the product to conv_shape.");
      expect_equal(numbers(y), numbers(conv_forward(x, w, settings)),
                   "Rows and columns must both be in reading order, with W changing fastest, and padding gives 0.");
    }
  });

  // The times depend on the machine, so they are shown and not checked.
  const Tensor x = random_tensor({16, 10, 10, 10});
  const Tensor w = random_tensor({32, 16, 3, 3, 3});
  const double slow = milliseconds([&] { conv_forward(x, w, {.padding = 1}); });
  const double fast = milliseconds([&] { fast_conv_forward(x, w, {.padding = 1}); });
  std::printf("\nconv_forward takes %.1f ms, and fast_conv_forward %.1f ms: %.0f times as fast.\n", slow, fast,
              slow / fast);
  if (slow < 3 * fast) {
    std::printf(
        "Hint: The answer is right, but the gain should be far larger. Does im2col fill its matrix again for\n"
        "every output channel? Once is enough. And does matmul's innermost loop use plain pointers?\n");
  }
  finish(8, "core/src/kernels/conv/vol2col.cpp");
}
