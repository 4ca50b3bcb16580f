// Writing your own op and layer, and finding a wrong gradient. The page is docs/walkthroughs/11_own_op.md.
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/compare.hpp>
#include <voxgrad/figure.hpp>
#include <voxgrad/gradcheck.hpp>
#include <voxgrad/loss.hpp>
#include <voxgrad/module.hpp>
#include <voxgrad/optimizer.hpp>
#include <voxgrad/random.hpp>
#include <voxgrad/reduce.hpp>
#include <voxgrad/tape.hpp>

#include "checks/11_own_op.hpp"
#include "common/lesson.hpp"

constexpr vg::DType f64 = vg::DType::Float64;

/// Each element moves towards zero by t, and stops there.
vg::Tensor shrink_values(const vg::Tensor& x, double t) {
  Numbers values = x.to_vector<double>();
  for (double& value : values) value = value > t ? value - t : value < -t ? value + t : 0;
  return vg::tensor(values, x.shape()).to(x.dtype());
}

/// dx = dy where y is not 0.  dt sums dy where y is below 0, and -dy where it is above.
vg::Tensor shrink(const vg::Tensor& x, const vg::Tensor& t) {
  const vg::Tensor y = shrink_values(x, t.item());
  return vg::record("shrink", {x, t}, y, {.saved = {y}}, [](vg::Backward& back) {
    const vg::Tensor& result = back.saved(0);
    const vg::Tensor dx = vg::where(result != 0, back.dy(), 0);
    back.give(0, dx);
    if (back.needs(1)) back.give(1, vg::sum(vg::where(result < 0, dx, -dx)));
  });
}

/// The same, by someone who thought only of positive x.
vg::Tensor hasty_shrink(const vg::Tensor& x, const vg::Tensor& t) {
  const vg::Tensor y = shrink_values(x, t.item());
  return vg::record("hasty_shrink", {x, t}, y, {.saved = {y}}, [](vg::Backward& back) {
    const vg::Tensor dx = vg::where(back.saved(0) != 0, back.dy(), 0);
    back.give(0, dx);
    back.give(1, -vg::sum(dx));
  });
}

struct Shrink : vg::Module {
  vg::Tensor& threshold = register_parameter("threshold", vg::full({}, 0.1));

  vg::Tensor forward(const vg::Tensor& x) override { return shrink(x, threshold); }
};

void by_hand() {
  heading("The op");
  const vg::Tensor x = vg::tensor({-3, 0.5, 2}).set_requires_grad();
  const vg::Tensor t = vg::full({}, 1).set_requires_grad();
  vg::Tape tape;
  const vg::Tensor y = shrink(x, t);
  tape.backward(y, /*dy=*/vg::tensor({1, 2, 4}));
  show("y", y);
  show("dx", x.grad());
  show("dt", t.grad());
}

void checking() {
  heading("gradcheck");
  const std::vector<vg::Tensor> inputs = {vg::tensor({-3, 0.5, 2}, f64), vg::full({}, 1, f64)};
  std::cout << vg::gradcheck([](const auto& in) { return shrink(in[0], in[1]); }, inputs) << '\n';
  std::cout << vg::gradcheck([](const auto& in) { return hasty_shrink(in[0], in[1]); }, inputs) << '\n';

  const vg::Tensor x = vg::arange(25) / 4 - 3;
  const std::vector<vg::Series> lines = {{"t = 1", numbers(x), numbers(shrink_values(x, 1))},
                                         {"t = 1.5", numbers(x), numbers(shrink_values(x, 1.5))}};
  save(vg::plot_lines(lines, {.title = "shrink(x, t)", .x_label = "x", .y_label = "y", .height = 360}),
       "11_shrink.png");
}

void learning() {
  heading("The layer");
  vg::manual_seed(0);
  const vg::Tensor clean = vg::where(vg::rand({2000}) < 0.06, 4 * vg::randn({2000}), 0);  // rare spikes
  const vg::Tensor noisy = clean + 0.5 * vg::randn({2000});

  Shrink layer;
  vg::SGD sgd(layer.parameters(), {.lr = 0.5});
  for (int step = 0; step < 100; ++step) {
    vg::Tape tape;
    const vg::Tensor loss = vg::mse_loss(layer(noisy), clean);
    sgd.zero_grad();
    tape.backward(loss);
    sgd.step();
  }
  std::cout.precision(2);
  std::cout << "threshold: " << layer.threshold.item() << '\n';
  std::cout << "error before the layer: " << vg::mse_loss(noisy, clean).item() << '\n';
  std::cout << "error after it: " << vg::mse_loss(layer(noisy), clean).item() << '\n';

  const auto draw = [](const vg::Tensor& signal, const std::string& title) {
    return vg::plot_lines({{.y = numbers(signal.slice(0, 0, 200))}},
                          {.title = title, .y_limits = {{-9, 9}}, .height = 200});
  };
  save(vg::plot_grid({{draw(noisy, "before")}, {draw(layer(noisy), "after")}}), "11_denoised.png");
}

/// The exercise: y = x / |x|, where |x| is the square root of the sum of the squares. x is a float64 tensor with one
/// axis. Compute y and dx with plain loops, and call `vg::record` once.
vg::Tensor unit_length(const vg::Tensor& x) {
  todo(x);  // numbers(x) turns a tensor into a vector of doubles, and vg::tensor(values) turns it back.
}

void exercises() {
  heading("Exercises");
  question_1({});  // one number
  question_2({});  // two numbers
  exercise(check_unit_length, unit_length);
}

int main() {
  by_hand();
  checking();
  learning();
  exercises();
}
