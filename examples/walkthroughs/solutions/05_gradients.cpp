// Solutions to the questions and the exercise of docs/walkthroughs/05_gradients.md.
#include "../checks/05_gradients.hpp"

// Each output is a copy of one input, so its gradient goes to that input alone. An input that wins in several windows
// was used several times, and its gradients add.
Numbers max_pool_gradient(const Numbers& x, const Numbers& dy, int size, int stride) {
  Numbers dx(x.size());
  for (std::size_t out = 0; out < dy.size(); ++out) {
    const std::size_t start = out * stride;
    std::size_t winner = start;
    for (std::size_t in = start + 1; in < start + size; ++in) {
      if (x[in] > x[winner]) winner = in;
    }
    dx[winner] += dy[out];
  }
  return dx;
}

// The tempting mistake is to write = for +=. Nothing shows until two windows overlap.
Numbers overwriting_gradient(const Numbers& x, const Numbers& dy, int size, int stride) {
  Numbers dx(x.size());
  auto window = x.begin();
  for (std::size_t out = 0; out < dy.size(); ++out, window += stride) {
    dx[std::max_element(window, window + size) - x.begin()] = dy[out];
  }
  return dx;
}

int main() {
  // The two windows start at 0 and at 2, so dx = 1 * (1, 2, 3, 0, 0) + 2 * (0, 0, 1, 2, 3).
  question_1({1, 2, 5, 4, 6});
  // The windows hold (1, 2, 0) and (0, 3, 1), so dw = 1 * (1, 2, 0) + 2 * (0, 3, 1).
  question_2({1, 8, 2});
  exercise(check_max_pool_gradient, max_pool_gradient);
  mistake(check_max_pool_gradient, overwriting_gradient);
  return failures;
}
