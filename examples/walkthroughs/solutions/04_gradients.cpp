// Solutions to the exercises of docs/walkthroughs/04_gradients.md.
#include <voxgrad/conv.hpp>
#include <voxgrad/rearrange.hpp>
#include <voxgrad/tape.hpp>

#include "../lesson.hpp"

int main() {
  const vg::Tensor x = row({1, 2, 0, 3, 1});
  const vg::Tensor w = row({1, 2, 3});
  const vg::Tensor dy = row({2, -1, 1});

  // The two windows start at 0 and at 2, so dx = 1 * (1, 2, 3, 0, 0) + 2 * (0, 0, 1, 2, 3).
  const Numbers strided_dx = {1, 2, 5, 4, 6};
  const vg::Tensor leaf = x.clone().set_requires_grad();
  vg::Tape tape;
  tape.backward(vg::conv3d(leaf, w, {}, {.stride = {1, 1, 2}}), row({1, 2}));
  check(1, strided_dx, numbers(leaf.grad()));

  // dw[tap] sums dy[to] * x[tap + to]: dy slides over x, as a kernel does.
  const vg::Tensor dw = vg::conv3d(x, dy);
  check(2, numbers(dw), {0, 7, -2});

  // dx[from] sums dy[from - tap] * w[tap]. The minus sign reverses the kernel, and from - tap starts at -2.
  const vg::Tensor dx = vg::conv3d(dy, vg::flip(w, -1), {}, {.padding = {0, 0, 2}});
  check(3, numbers(dx), {2, 3, 5, -1, 3});
  return unsolved;
}
