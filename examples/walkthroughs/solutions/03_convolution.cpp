// Solutions to the exercises of docs/walkthroughs/03_convolution.md.
#include <voxgrad/conv.hpp>

#include "../lesson.hpp"

int main() {
  // The kernel reaches over 2 * (3 - 1) + 1 = 5 voxels, so each size is (size + 2 - 5) / 2 + 1, rounded down.
  const Numbers shape = {2, 4, 4, 4, 9};
  const vg::ConvOptions options = {.stride = 2, .padding = 1, .dilation = 2};
  check(1, shape, numbers(vg::conv3d(vg::zeros({2, 3, 9, 10, 20}), vg::zeros({4, 3, 3, 3, 3}), {}, options).shape()));

  // With padding 1, tap 0 lies on the left neighbour.
  const vg::Tensor x = row({1, 2, 0, 3, 1});
  const vg::Tensor shift = row({1, 0, 0});
  const vg::Tensor shifted = vg::conv3d(x, shift, {}, {.padding = {0, 0, 1}});
  check(2, numbers(shifted), {0, 1, 2, 0, 3});

  // The second kernel adds two neighbouring windows of the first: (1, 2, 3, 0) + (0, 1, 2, 3).
  const vg::Tensor both = row({1, 3, 5, 3});
  const vg::Tensor signal = row({4, 1, 0, 7, 2, 9, 5, 3});
  const vg::Tensor at_once = vg::conv3d(signal, both);
  check(3, numbers(at_once), numbers(vg::conv3d(vg::conv3d(signal, row({1, 2, 3})), row({1, 1}))));
  return unsolved;
}
