// Solutions to the exercises of docs/walkthroughs/10_speed.md.
#include <voxgrad/conv.hpp>
#include <voxgrad/matmul.hpp>

#include "../lesson.hpp"

int main() {
  // Moving the window down a row, or moving down a row inside it, is 4 elements. Moving right is 1 for both.
  const vg::Shape strides = {4, 1, 4, 1};
  vg::Tensor image = vg::arange(16, vg::DType::Float32).reshape({1, 1, 1, 4, 4});
  const vg::Tensor kernel = vg::arange(9, vg::DType::Float32).reshape({1, 1, 1, 3, 3});
  const vg::Tensor windows = vg::from_blob(image.data<float>(), {2, 2, 3, 3}, strides);
  const vg::Tensor product = vg::matmul(windows.reshape({4, 9}), kernel.reshape({9, 1}));
  check(1, numbers(product), numbers(vg::conv3d(image, kernel)));

  // m1 holds x1 w0 and x1 w1. Each output wants one of them, and m0 or m2 swaps the other for what it lacks.
  const Numbers x = {2, 7, 3}, w = {5, 11};
  const Numbers m = {(x[0] - x[1]) * w[0], x[1] * (w[0] + w[1]), (x[2] - x[1]) * w[1]};
  const Numbers y = {m[0] + m[1], m[1] + m[2]};
  check(2, y, numbers(vg::conv3d(row(x), row(w))));

  // 3. With 2 channels most lanes of a vector are idle, so the direct kernel's GFLOP/s fall. Winograd's transforms cost
  // in proportion to the channels, and the products that they save in proportion to the channels squared, so its gain
  // shrinks or turns into a loss. The figures depend on the machine, and nothing here checks them.
  return unsolved;
}
