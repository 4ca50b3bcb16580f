// Solutions to the questions and the exercise of docs/walkthroughs/06_transposed.md.
#include "../checks/06_transposed.hpp"

// Spread the inputs `stride` apart, with zeros between them. Add enough zeros at each end that the first window just
// touches the first input, less the padding. A sliding window meets each input with its last weight first, so the
// kernel must be reversed. Most of the products are with zeros, which is why libraries do not compute it this way.
Numbers transposed_by_convolution(const Numbers& x, const Numbers& w, int stride, int padding) {
  const std::size_t margin = w.size() - 1 - padding;
  Numbers input(margin, 0);
  for (std::size_t i = 0; i < x.size(); ++i) {
    if (i > 0) input.insert(input.end(), stride - 1, 0);
    input.push_back(x[i]);
  }
  input.insert(input.end(), margin, 0);
  const Numbers kernel(w.rbegin(), w.rend());
  return numbers(vg::conv3d(row(input), row(kernel)));
}

// The tempting mistake is to leave the kernel as it is, which this imitates by reversing it a second time. A symmetric
// kernel hides the mistake.
Numbers without_reversing(const Numbers& x, const Numbers& w, int stride, int padding) {
  return transposed_by_convolution(x, Numbers(w.rbegin(), w.rend()), stride, padding);
}

int main() {
  // Each size is (size - 1) * 3 + 4 - 2. The weight of a transposed convolution is (inputs, outputs, ...).
  question_1({1, 2, 8, 11, 14});
  // Each input keeps its own place in full, and gives half of itself to the gap on either side.
  question_2({0.5, 1, 0.5});
  exercise(check_transposed, transposed_by_convolution);
  mistake(check_transposed, without_reversing);
  return failures;
}
