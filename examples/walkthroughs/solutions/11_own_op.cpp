// Solutions to the questions and the exercise of docs/walkthroughs/11_own_op.md.
#include "../checks/11_own_op.hpp"

double dot(const Numbers& a, const Numbers& b) {
  double total = 0;
  for (std::size_t i = 0; i < a.size(); ++i) total += a[i] * b[i];
  return total;
}

// With L = |x|, the derivative of y[j] = x[j] / L with respect to x[i] has two parts: 1 / L if i is j, and, through
// the length, -y[i] * y[j] / L for every j. Multiplying by dy[j] and adding over j gives
//
//   dx[i] = (dy[i] - y[i] * dot(y, dy)) / L
vg::Tensor unit_length(const vg::Tensor& x) {
  Numbers values = numbers(x);
  const double length = std::sqrt(dot(values, values));
  for (double& value : values) value /= length;
  const vg::Tensor result = vg::tensor(values);
  return vg::record("unit_length", {x}, result, {.saved = {result}}, [length](vg::Backward& back) {
    const Numbers y = numbers(back.saved(0));
    Numbers dx = numbers(back.dy());
    const double along_y = dot(y, dx);
    for (std::size_t i = 0; i < dx.size(); ++i) dx[i] = (dx[i] - y[i] * along_y) / length;
    back.give(0, vg::tensor(dx));
  });
}

// The tempting mistake is to treat the length as a constant.
vg::Tensor with_a_constant_length(const vg::Tensor& x) {
  const double length = std::sqrt(dot(numbers(x), numbers(x)));
  return vg::record("unit_length", {x}, x.detach() / length, {},
                    [length](vg::Backward& back) { back.give(0, back.dy() / length); });
}

int main() {
  // The outputs are -1, -3, 0 and 4, so dt = 1 + 2 + 0 - 8.
  question_1({-5});
  // The hook gives 2 x = 6 and ignores dy, which is 5. A test in which dy is 1 would not have noticed.
  question_2({6, 30});
  exercise(check_unit_length, unit_length);
  mistake(check_unit_length, with_a_constant_length);
  return failures;
}
