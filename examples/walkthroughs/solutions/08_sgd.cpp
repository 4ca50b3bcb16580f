// Solutions to the questions and the exercise of docs/walkthroughs/08_sgd.md.
#include "../checks/08_sgd.hpp"

// After t steps of a steady gradient g, m has reached only (1 - 0.9^t) g, and v only (1 - 0.999^t) g^2, because both
// began at zero. Dividing by those two factors is the bias correction.
Numbers adam(const Numbers& start, const Gradient& gradient, double rate, int steps) {
  Numbers w = start;
  Numbers m(w.size());
  Numbers v(w.size());
  for (int t = 1; t <= steps; ++t) {
    const Numbers g = gradient(w);
    for (std::size_t i = 0; i < w.size(); ++i) {
      m[i] = 0.9 * m[i] + 0.1 * g[i];
      v[i] = 0.999 * v[i] + 0.001 * g[i] * g[i];
      const double mean = m[i] / (1 - std::pow(0.9, t));
      const double mean_square = v[i] / (1 - std::pow(0.999, t));
      w[i] -= rate * mean / (std::sqrt(mean_square) + 1e-8);
    }
  }
  return w;
}

// The tempting mistake is to start m and v afresh at each step. Then only the sign of the gradient is left.
Numbers adam_without_memory(const Numbers& start, const Gradient& gradient, double rate, int steps) {
  Numbers w = start;
  for (int step = 0; step < steps; ++step) w = adam(w, gradient, rate, 1);
  return w;
}

int main() {
  // First g = 24, v = 24 and b = 2 - 2.4. Then g = -4.8, v = 12 - 4.8 and b = -0.4 - 0.72.
  question_1({-0.4, -1.12});
  // The velocity settles where v = 0.9 v + 1, which is at 10. So a momentum of 0.9 makes steps ten times as long.
  question_2({0.1 * 10});
  exercise(check_adam, adam);
  mistake(check_adam, adam_without_memory);
  return failures;
}
