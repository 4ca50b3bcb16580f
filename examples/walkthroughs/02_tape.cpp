// The tape: a gradient by hand, then by machine. The page is docs/walkthroughs/02_tape.md.
#include <fstream>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/reduce.hpp>
#include <voxgrad/tape.hpp>

#include "lesson.hpp"

void one_gradient() {
  heading("Forward");
  const vg::Tensor w = vg::full({}, 3).set_requires_grad().set_name("w");
  const vg::Tensor b = vg::full({}, 1).set_requires_grad().set_name("b");
  const vg::Tensor x = vg::full({}, 2).set_name("x");
  const vg::Tensor target = vg::full({}, 2).set_name("target");

  vg::Tape tape;
  const vg::Tensor p = (w * x).set_name("p");
  const vg::Tensor y = (p + b).set_name("y");
  const vg::Tensor e = (y - target).set_name("e");
  const vg::Tensor loss = (e * e).set_name("loss");
  std::cout << tape;

  heading("Backward");
  tape.watch([](const vg::TapeEntry& entry, const auto& dy, const auto& dx) {
    std::cout << entry.name << " gets " << dy[0].item() << " and gives";
    for (const vg::Tensor& part : dx) {
      if (part.defined()) std::cout << ' ' << part.item();
    }
    std::cout << '\n';
  });
  tape.backward(loss);
  std::cout << "dw = " << w.grad().item() << ", db = " << b.grad().item() << '\n';

  std::ofstream("02_tape.dot") << tape.to_dot();
  std::cout << "wrote 02_tape.dot\n";
}

void learning() {
  heading("Learning");
  const vg::Tensor w = vg::full({}, 3).set_requires_grad();
  const vg::Tensor b = vg::full({}, 1).set_requires_grad();
  for (int step = 0; step < 3; ++step) {
    vg::Tape tape;
    const vg::Tensor e = w * 2 + b - 2;
    const vg::Tensor loss = e * e;
    tape.backward(loss);
    std::cout << "w = " << w.item() << ", b = " << b.item() << ", loss = " << loss.item() << '\n';

    const vg::NoGrad unrecorded;  // the update is no part of the loss
    for (vg::Tensor parameter : {w, b}) {
      parameter.copy_(parameter - 0.05 * parameter.grad());
      parameter.zero_grad();
    }
  }
}

void exercises() {
  heading("Exercises");
  const vg::Tensor a = vg::full({}, 2).set_requires_grad();
  const vg::Tensor b = vg::full({}, 5).set_requires_grad();
  const vg::Tensor w = vg::full({}, 1).set_requires_grad();
  vg::Tape tape;
  const vg::Tensor y = w * vg::tensor({1, 2, 3});
  tape.backward((a + b) * a + vg::sum(y * y));  // the two exercises share no parameter, so one tape serves both

  const Numbers da_and_db = {};  // 1. two numbers
  check(1, da_and_db, {a.grad().item(), b.grad().item()});

  const Numbers dw = {};  // 2. one number
  check(2, dw, numbers(w.grad()));

  const Numbers rate = {};  // 3. one number
  Numbers prediction;
  for (const double r : rate) prediction.push_back((3 - r * 20) * 2 + (1 - r * 10));
  check(3, prediction, {2});
}

int main() {
  one_gradient();
  learning();
  exercises();
}
