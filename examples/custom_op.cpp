// An op of your own: write it, check its gradient, and train with it. A small network learns to draw a wave.
#include <cmath>
#include <iostream>
#include <voxgrad/voxgrad.hpp>

namespace vg = voxgrad;

// Applies a function to each element, in either float dtype. It is not recorded.
vg::Tensor each(const vg::Tensor& x, double (*function)(double)) {
  std::vector<double> values = x.to_vector<double>();
  for (double& value : values) value = function(value);
  return vg::tensor(values, x.shape()).to(x.dtype());
}

// y = sin(x), so dx = dy * cos(x). The hook needs x, so the tape is asked to save it.
vg::Tensor sine(const vg::Tensor& x) {
  const vg::Tensor y = each(x, [](double value) { return std::sin(value); });
  return vg::record("sine", {x}, y, {.saved = {x}}, [](vg::Backward& back) {
    back.give(0, back.dy() * each(back.saved(0), [](double value) { return std::cos(value); }));
  });
}

int main() {
  vg::manual_seed(0);
  const vg::GradcheckResult check =
      vg::gradcheck([](const auto& inputs) { return sine(inputs[0]); }, {vg::randn({2, 3}, vg::DType::Float64)});
  std::cout << check << '\n';

  const vg::Tensor x = vg::arange(64).reshape({64, 1}) / 8.0 - 4;
  const vg::Tensor wave = each(x, [](double t) { return std::exp(-t * t / 4) * std::cos(2 * t); });
  vg::Sequential net(vg::Linear(1, 32), vg::Lambda(sine), vg::Linear(32, 32), vg::Lambda(sine), vg::Linear(32, 1));
  vg::Adam adam(net.parameters(), {.lr = 0.01});
  for (int step = 0; step < 300; ++step) {
    vg::Tape tape;
    const vg::Tensor loss = vg::mse_loss(net(x), wave);
    adam.zero_grad();
    tape.backward(loss);
    adam.step();
  }

  const std::vector<double> times = x.to_vector<double>();
  vg::plot_lines({{"wave", times, wave.to_vector<double>()}, {"network", times, net(x).to_vector<double>()}},
                 {.title = "A network of sines", .x_label = "x", .y_label = "y"})
      .save("custom_op.png");
  const double unexplained = (vg::mse_loss(net(x), wave) / vg::var(wave)).item();
  std::cout << "wrote custom_op.png\nshare of the wave's variance left unexplained " << unexplained << '\n';
  return check && unexplained < 0.01 ? 0 : 1;
}
