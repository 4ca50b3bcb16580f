// Solutions to the exercises of docs/walkthroughs/09_own_op.md.
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/gradcheck.hpp>
#include <voxgrad/tape.hpp>

#include "../lesson.hpp"

// The hook gave the op's own derivative, and left out the chain rule's other factor, dy.
vg::Tensor square(const vg::Tensor& x) {
  const vg::Tensor y = x.detach() * x.detach();
  return vg::record("square", {x}, y, {.saved = {x}},
                    [](vg::Backward& back) { back.give(0, back.dy() * 2 * back.saved(0)); });
}

// x[i] is in y[i] and in every later output, so dx[i] = dy[i] + dy[i + 1] + ...: a running sum from the other end.
vg::Tensor running_sum(const vg::Tensor& x) {
  Numbers y = numbers(x);
  for (std::size_t i = 1; i < y.size(); ++i) y[i] += y[i - 1];
  return vg::record("running_sum", {x}, vg::tensor(y), {}, [](vg::Backward& back) {
    Numbers dx = numbers(back.dy());
    for (std::size_t i = dx.size() - 1; i > 0; --i) dx[i - 1] += dx[i];
    back.give(0, vg::tensor(dx));
  });
}

int main() {
  // The outputs are -1, -3, 0 and 4, so dt = 1 + 2 + 0 - 8. Finite differences agree.
  const Numbers dt = {-5};
  const auto loss = [](double t) { return 1 * (-3 + t) + 2 * (-5 + t) + 8 * (6 - t); };
  check(1, dt, {(loss(2.5) - loss(1.5)) / (2.5 - 1.5)});

  const vg::Tensor x = vg::tensor({1, -2, 3}, vg::DType::Float64);
  for (const auto& [exercise, op] : {std::pair{2, &square}, {3, &running_sum}}) {
    const vg::GradcheckResult result = vg::gradcheck([f = op](const auto& in) { return f(in[0]); }, {x});
    if (!result) std::cout << result << '\n';
    check(exercise, numbers(vg::Shape{result.wrong}), {0});
  }
  return unsolved;
}
