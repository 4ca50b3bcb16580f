// Solutions to the exercises of docs/walkthroughs/06_connections.md.
#include <voxgrad/conv.hpp>
#include <voxgrad/conv_layers.hpp>
#include <voxgrad/reduce.hpp>

#include "../lesson.hpp"

int main() {
  // Each of the 16 outputs reads 8 / 4 inputs through 27 taps, and has a bias.
  const Numbers parameters = {16 * (2 * 27 + 1)};
  check(1, parameters, numbers(vg::Shape{vg::Conv3d(8, 16, 3, {.groups = 4}).num_parameters()}));

  // 301 is 1 * 1 + 3 * 100, and 50 is 5 * 10. Rows are inputs.
  const vg::ConnectionTable table = {"O X", "X O", "O X"};
  const vg::Tensor x = vg::tensor({1, 10, 100}, {1, 3, 1, 1, 1});
  const vg::Tensor w = vg::tensor({1, 2, 3, 4, 5, 6}, {2, 3, 1, 1, 1});
  check(2, numbers(vg::conv3d(x, w, {}, {.connections = table})), {301, 50});

  // One layer spreads a channel over 3, and each further one reaches 2 more: 3, 5, then all 6.
  const Numbers layers = {3};
  const vg::ConnectionTable ring = {"OXXXOO", "OOXXXO", "OOOXXX", "XOOOXX", "XXOOOX", "XXXOOO"};
  vg::Tensor signal = vg::tensor({1, 0, 0, 0, 0, 0}, {1, 6, 1, 1, 1});
  double passes = 0;
  for (; vg::min(signal).item() < 0.5; ++passes) {
    signal = vg::conv3d(signal, vg::ones({6, 6, 1, 1, 1}), {}, {.connections = ring});
  }
  check(3, layers, {passes});
  return unsolved;
}
