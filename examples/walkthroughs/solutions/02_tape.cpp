// Solutions to the exercises of docs/walkthroughs/02_tape.md.
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/reduce.hpp>
#include <voxgrad/tape.hpp>

#include "../lesson.hpp"

int main() {
  const vg::Tensor a = vg::full({}, 2).set_requires_grad();
  const vg::Tensor b = vg::full({}, 5).set_requires_grad();
  const vg::Tensor w = vg::full({}, 1).set_requires_grad();
  vg::Tape tape;
  const vg::Tensor y = w * vg::tensor({1, 2, 3});
  tape.backward((a + b) * a + vg::sum(y * y));  // the two exercises share no parameter, so one tape serves both

  // The product gives a + b = 7 to a, and a = 2 to the sum, which passes it on to both a and b. So da = 7 + 2.
  const Numbers da_and_db = {9, 2};
  check(1, da_and_db, {a.grad().item(), b.grad().item()});

  // dy = 2 y = (2, 4, 6). w was used three times, so its gradient has three parts: 2 * 1 + 4 * 2 + 6 * 3.
  const Numbers dw = {28};
  check(2, dw, numbers(w.grad()));

  // After a step, e = (3 - 20 rate) * 2 + (1 - 10 rate) - 2 = 5 - 50 rate.
  const Numbers rate = {0.1};
  Numbers prediction;
  for (const double r : rate) prediction.push_back((3 - r * 20) * 2 + (1 - r * 10));
  check(3, prediction, {2});
  return unsolved;
}
