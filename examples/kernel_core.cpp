// The convolution kernels on plain vectors, with no Tensor and no tape: gradient descent finds a hidden filter from
// what it did to a volume.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <vector>
#include <voxgrad/figure.hpp>
#include <voxgrad/kernels.hpp>
#include <voxgrad/random.hpp>

namespace vg = voxgrad;
namespace kernels = voxgrad::kernels;

std::vector<float> noise(const vg::Shape& shape) {
  std::size_t count = 1;
  for (const std::int64_t size : shape) count *= size;
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(vg::default_generator().normal());
  return values;
}

int main() {
  const vg::ConvGeometry geometry = vg::ConvGeometry::conv3d({1, 2, 12, 16, 20}, {4, 2, 3, 3, 3}, {.padding = 1});
  const std::vector<float> x = noise(geometry.input_shape());
  const std::vector<float> hidden = noise(geometry.weight_shape());
  std::vector<float> weight = noise(geometry.weight_shape());
  std::vector<float> target = noise(geometry.output_shape());
  kernels::conv_output(geometry, x.data(), hidden.data(), /*bias=*/{}, target.data());

  // With a workspace that is large enough for both passes, the calls below allocate nothing.
  std::vector<std::byte> workspace(
      std::max(kernels::workspace_size(geometry, kernels::Pass::Output, vg::DType::Float32),
               kernels::workspace_size(geometry, kernels::Pass::WeightGrad, vg::DType::Float32)));
  const double rate = 0.5 / (12 * 16 * 20);
  std::vector<float> residual(target.size());
  std::vector<double> losses;
  for (int step = 0; step < 16; ++step) {
    // residual = target - x (*) weight, which is minus the gradient of half the squared error.
    residual = target;
    kernels::conv_output(geometry, x.data(), weight.data(), /*bias=*/{}, residual.data(),
                         {.accumulate = true, .scale = -1, .workspace = workspace});
    // weight += rate * (x correlated with the residual): the gradient and the step in one call.
    kernels::conv_weight_grad(geometry, residual.data(), x.data(), weight.data(),
                              {.accumulate = true, .scale = rate, .workspace = workspace});

    double squares = 0;
    for (const float value : residual) squares += value * value;
    losses.push_back(squares / static_cast<double>(residual.size()));
  }
  vg::plot_loss(losses, {.title = "Finding a hidden filter", .log_y = true}).save("kernel_core.png");

  float worst = 0;
  for (std::size_t i = 0; i < weight.size(); ++i) worst = std::max(worst, std::abs(weight[i] - hidden[i]));
  std::printf("wrote kernel_core.png\nlargest error in a tap of the filter %.4f (taps are about 1 in size)\n", worst);
  return worst < 0.01 && losses.back() < 1e-3 ? 0 : 1;
}
