// Solutions to the exercises of docs/walkthroughs/07_sgd.md.

#include "../lesson.hpp"
#include "../valley.hpp"

int main() {
  // g = 24, v = 24, b = 2 - 2.4.  Then g = -4.8, v = 12 - 4.8, b = -0.4 - 0.72.
  const Numbers b = {-0.4, -1.12};
  const Path path = descend({.lr = 0.1, .momentum = 0.5}, 3);
  check(1, b, {path.b[1], path.b[2]});

  // A step multiplies b by 1 - 12 rate, which is -1 at this rate. Above it, the swings grow.
  const Numbers rate = {1.0 / 6};
  Numbers after_one_step;
  for (const double lr : rate) after_one_step.push_back(descend({.lr = lr}, 2).b[1]);
  check(2, after_one_step, {-2});

  // The velocity settles where v = 0.9 v + 1, at 10. So a momentum of 0.9 makes steps ten times as long.
  const Numbers length = {0.1 * 10};
  const vg::Tensor w = vg::zeros({}, vg::DType::Float64).set_requires_grad();
  w.set_grad(vg::ones_like(w));
  vg::SGD sgd({w}, {.lr = 0.1, .momentum = 0.9});
  for (int step = 0; step < 200; ++step) sgd.step();
  const double before = w.item();
  sgd.step();
  check(3, length, {before - w.item()});
  return unsolved;
}
