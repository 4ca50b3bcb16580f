// Backpropagation, by hand and by the tape. The page is docs/walkthroughs/02_tape.md.
#include <fstream>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/tape.hpp>

#include "checks/02_tape.hpp"
#include "common/lesson.hpp"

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

void descent() {
  heading("Gradient descent");
  const vg::Tensor w = vg::full({}, 3).set_requires_grad();
  const vg::Tensor b = vg::full({}, 1).set_requires_grad();
  for (int step = 0; step < 3; ++step) {
    vg::Tape tape;
    const vg::Tensor e = w * 2 + b - 2;
    const vg::Tensor loss = e * e;
    tape.backward(loss);
    std::cout << "w = " << w.item() << ", b = " << b.item() << ", loss = " << loss.item() << '\n';

    const vg::NoGrad unrecorded;  // the update is not part of the loss
    for (vg::Tensor parameter : {w, b}) {
      parameter.copy_(parameter - 0.05 * parameter.grad());
      parameter.zero_grad();
    }
  }
}

/// The exercise. Start from h = 1. For each x in `inputs`, replace h by w * h * h + x. The loss is h * h at the end.
/// Return the derivative of the loss with respect to w, by backpropagation with plain doubles.
double gradient_of_chain(double w, const Numbers& inputs) { todo(w, inputs); }

void exercises() {
  heading("Exercises");
  question_1({});  // da and db
  question_2({});  // one learning rate
  exercise(check_chain, gradient_of_chain);
}

int main() {
  one_gradient();
  descent();
  exercises();
}
