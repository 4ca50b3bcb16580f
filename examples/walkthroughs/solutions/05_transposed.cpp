// Solutions to the exercises of docs/walkthroughs/05_transposed.md.
#include <voxgrad/conv.hpp>
#include <voxgrad/reduce.hpp>

#include "../lesson.hpp"

int main() {
  // Each size is (size - 1) * 3 + 4 - 2. The weight of a transposed convolution is (inputs, outputs, ...).
  const Numbers shape = {1, 2, 8, 11, 14};
  const vg::Tensor x = vg::zeros({1, 6, 3, 4, 5});
  check(1, shape,
        numbers(vg::conv_transpose3d(x, vg::zeros({6, 2, 4, 4, 4}), {}, {.stride = 3, .padding = 1}).shape()));

  // Each input keeps its own place in full, and gives half of itself to the gap on either side.
  const vg::Tensor w = row({0.5, 1, 0.5});
  const vg::ConvOptions options = {.stride = {1, 1, 2}, .padding = {0, 0, 1}};
  const vg::Tensor filled = vg::conv_transpose3d(row({2, 4, 8}), w, {}, options);
  check(2, numbers(filled), {2, 3, 4, 6, 8});

  // Along one axis the counts are 1 and 2, and the three axes' counts multiply.
  const Numbers least_and_most = {1, 8};
  const vg::Tensor counts =
      vg::conv_transpose3d(vg::ones({1, 1, 4, 4, 4}), vg::ones({1, 1, 3, 3, 3}), {}, {.stride = 2});
  check(3, least_and_most, {vg::min(counts).item(), vg::max(counts).item()});
  return unsolved;
}
