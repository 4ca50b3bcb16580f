// Convolution's two gradients, from the same loop nest. The page is docs/walkthroughs/04_gradients.md.
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/conv.hpp>
#include <voxgrad/loss.hpp>
#include <voxgrad/random.hpp>
#include <voxgrad/rearrange.hpp>
#include <voxgrad/tape.hpp>
#include <voxgrad/winograd.hpp>

#include "conv_matrix.hpp"
#include "lesson.hpp"

void by_loops() {
  heading("By loops");
  const Numbers x = {1, 2, 0, 3, 1}, w = {1, 2, 3}, dy = {2, -1, 1};
  Numbers y(3), dx(5), dw(3);
  for (int to = 0; to < 3; ++to) {
    for (int tap = 0; tap < 3; ++tap) {
      const int from = to + tap;
      y[to] += x[from] * w[tap];
      dx[from] += dy[to] * w[tap];
      dw[tap] += dy[to] * x[from];
    }
  }
  show("y", row(y));
  show("dx", row(dx));
  show("dw", row(dw));
}

void by_tape() {
  heading("By the tape");
  const vg::Tensor x = row({1, 2, 0, 3, 1}).set_requires_grad();
  const vg::Tensor w = row({1, 2, 3}).set_requires_grad();
  const vg::Tensor bias = vg::zeros({1}).set_requires_grad();
  vg::Tape tape;
  tape.backward(vg::conv3d(x, w, bias), /*dy=*/row({2, -1, 1}));
  show("x.grad()", x.grad());
  show("w.grad()", w.grad());
  show("bias.grad()", bias.grad());
}

void draw_both_ways() {
  const vg::Tensor w = row({1, 2, 3});
  const auto forward = [&](const vg::Tensor& x) { return vg::conv3d(x, w); };
  const auto backward = [&](const vg::Tensor& dy) {
    const vg::Tensor x = vg::zeros({dy.size(0), 1, 1, 1, 5}).set_requires_grad();
    vg::Tape tape;
    tape.backward(forward(x), dy);
    return x.grad();
  };
  save(vg::plot_grid({{draw_matrix(forward, 5, {.title = "forward: x to y", .x_label = "x", .y_label = "y"}),
                       draw_matrix(backward, 3, {.title = "backward: dy to dx", .x_label = "dy", .y_label = "dx"})}}),
       "04_both_ways.png");
}

void learn_a_kernel() {
  heading("Learning a kernel");
  vg::manual_seed(0);
  const vg::Tensor x = vg::randn({1, 1, 1, 1, 100});
  const vg::Tensor target = vg::conv3d(x, row({1, -2, 0.5}));  // the secret

  std::vector<vg::Series> taps = {{.name = "tap 0"}, {.name = "tap 1"}, {.name = "tap 2"}};
  vg::Tensor w = row({0, 0, 0}).set_requires_grad();
  for (int step = 0; step < 100; ++step) {
    for (int tap = 0; tap < 3 && step < 25; ++tap) taps[tap].y.push_back(numbers(w)[tap]);
    vg::Tape tape;
    tape.backward(vg::mse_loss(vg::conv3d(x, w), target));
    const vg::NoGrad unrecorded;
    w.copy_(w - 0.1 * w.grad());
    w.zero_grad();
  }
  show("learned", w);
  save(vg::plot_lines(taps,
                      {.title = "Three taps find their values", .x_label = "step", .y_label = "value", .height = 340}),
       "04_learning.png");
}

void exercises() {
  heading("Exercises");
  const vg::Tensor x = row({1, 2, 0, 3, 1});
  const vg::Tensor w = row({1, 2, 3});
  const vg::Tensor dy = row({2, -1, 1});

  const Numbers strided_dx = {};  // 1. five numbers
  const vg::Tensor leaf = x.clone().set_requires_grad();
  vg::Tape tape;
  tape.backward(vg::conv3d(leaf, w, {}, {.stride = {1, 1, 2}}), row({1, 2}));
  check(1, strided_dx, numbers(leaf.grad()));

  const vg::Tensor dw = {};  // 2. one call of vg::conv3d
  check(2, numbers(dw), {0, 7, -2});

  const vg::Tensor dx = {};  // 3. one call of vg::conv3d
  check(3, numbers(dx), {2, 3, 5, -1, 3});
}

int main() {
  vg::set_winograd_enabled(false);  // keeps whole numbers exactly whole; walkthrough 10 says why
  by_loops();
  by_tape();
  draw_both_ways();
  learn_a_kernel();
  exercises();
}
