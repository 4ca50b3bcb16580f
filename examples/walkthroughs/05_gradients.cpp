// Convolution's two gradients, from the same loop nest. The page is docs/walkthroughs/05_gradients.md.
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/conv.hpp>
#include <voxgrad/loss.hpp>
#include <voxgrad/random.hpp>
#include <voxgrad/tape.hpp>
#include <voxgrad/winograd.hpp>

#include "checks/05_gradients.hpp"
#include "common/conv_matrix.hpp"
#include "common/lesson.hpp"

void by_loops() {
  heading("By loops");
  const Numbers x = {1, 2, 0, 3, 1}, w = {1, 2, 3}, dy = {2, -1, 1};
  Numbers y(3), dx(5), dw(3);
  for (int out = 0; out < 3; ++out) {
    for (int k = 0; k < 3; ++k) {
      const int in = out + k;
      y[out] += x[in] * w[k];
      dx[in] += dy[out] * w[k];
      dw[k] += dy[out] * x[in];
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
       "05_both_ways.png");
}

void learn_a_kernel() {
  heading("Learning a kernel");
  vg::manual_seed(0);
  const vg::Tensor x = vg::randn({1, 1, 1, 1, 100});
  const vg::Tensor target = vg::conv3d(x, row({1, -2, 0.5}));  // the secret

  std::vector<vg::Series> curves = {{"w0", from_zero(25)}, {"w1", from_zero(25)}, {"w2", from_zero(25)}};
  vg::Tensor w = row({0, 0, 0}).set_requires_grad();
  for (int step = 0; step < 100; ++step) {
    for (int k = 0; k < 3 && step < 25; ++k) curves[k].y.push_back(numbers(w)[k]);
    vg::Tape tape;
    tape.backward(vg::mse_loss(vg::conv3d(x, w), target));
    const vg::NoGrad unrecorded;
    w.copy_(w - 0.1 * w.grad());
    w.zero_grad();
  }
  show("learned", w);
  save(vg::plot_lines(
           curves,
           {.title = "Three weights find their values", .x_label = "steps taken", .y_label = "value", .height = 340}),
       "05_learning.png");
}

/// The exercise: dx for a 1-D max pooling of x, whose windows have `size` elements and start `stride` apart. dy has
/// one element for each window. If several elements of a window are the largest, the first of them is chosen.
Numbers max_pool_gradient(const Numbers& x, const Numbers& dy, int size, int stride) { todo(x, dy, size, stride); }

void exercises() {
  heading("Exercises");
  question_1({});  // five numbers
  question_2({});  // three numbers
  exercise(check_max_pool_gradient, max_pool_gradient);
}

int main() {
  vg::set_winograd_enabled(false);  // keeps whole numbers exactly whole; lesson 13 says why
  by_loops();
  by_tape();
  draw_both_ways();
  learn_a_kernel();
  exercises();
}
