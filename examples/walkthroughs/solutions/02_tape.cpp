// Solutions to the questions and the exercise of docs/walkthroughs/02_tape.md.
#include "../checks/02_tape.hpp"

// The forward pass saves the h that goes into each line, as a tape would. The backward pass visits the lines in
// reverse. The line w * h * h + x gives dh * h * h to w, and dh * 2 * w * h to the h before it.
double gradient_of_chain(double w, const Numbers& inputs) {
  Numbers saved;
  double h = 1;
  for (const double x : inputs) {
    saved.push_back(h);
    h = w * h * h + x;
  }
  double dh = 2 * h;
  double dw = 0;
  for (auto before = saved.rbegin(); before != saved.rend(); ++before) {
    dw += dh * *before * *before;
    dh *= 2 * w * *before;
  }
  return dw;
}

// The tempting mistake is to differentiate the last line alone, as if the h that goes into it did not depend on w.
double gradient_of_the_last_line(double w, const Numbers& inputs) {
  double before = 1;
  double h = 1;
  for (const double x : inputs) {
    before = h;
    h = w * h * h + x;
  }
  return 2 * h * before * before;
}

int main() {
  // The product gives a + b = 7 to a, and a = 2 to the sum, which passes it on to both a and b. So da = 7 + 2.
  question_1({9, 2});
  // After a step, e = (3 - 20 rate) * 2 + (1 - 10 rate) - 2 = 5 - 50 rate.
  question_2({0.1});
  exercise(check_chain, gradient_of_chain);
  mistake(check_chain, gradient_of_the_last_line);
  return failures;
}
