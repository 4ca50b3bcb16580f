// How alike two volumes are. Both scores are built from other ops, and so need no hooks.
#include <cmath>
#include <numbers>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/conv.hpp>
#include <voxgrad/math.hpp>
#include <voxgrad/rearrange.hpp>
#include <voxgrad/reduce.hpp>
#include <voxgrad/scores.hpp>

#include "checks.hpp"

namespace voxgrad {
namespace {

// Checks the pair, and returns the float type to compare them in.
DType comparing_dtype(std::string_view op, const Tensor& prediction, const Tensor& truth) {
  check_defined(op, "prediction", prediction);
  check_shape(op, "truth", truth, prediction.shape());
  return prediction.dtype() == DType::Float64 || truth.dtype() == DType::Float64 ? DType::Float64 : DType::Float32;
}

void check_above_zero(std::string_view op, std::string_view setting, double value) {
  if (!(value > 0) || std::isinf(value)) fail("{}: {} must be finite and above 0, but is {}", op, setting, value);
}

Tensor mean_of_each_sample(const Tensor& x) { return mean(flatten(x, 1), 1); }

// The weighted mean in each window of (N, C, D, H, W). A Gaussian can be applied one axis at a time.
Tensor window_means(const Tensor& x, const SsimOptions& options) {
  const Shape window = {1, 1, options.win_size.d, options.win_size.h, options.win_size.w};
  Tensor y = flatten(x, 0, 1).unsqueeze(1);
  for (const int axis : {2, 3, 4}) {
    const Tensor distance = arange(window[axis], x.dtype()) - static_cast<double>(window[axis] - 1) / 2;
    const Tensor bell = exp(-0.5 * pow(distance / options.kernel_sigma, 2));
    Shape along_axis(5, 1);
    along_axis[axis] = window[axis];
    y = conv3d(y, (bell / sum(bell)).reshape(along_axis));
  }
  return y.reshape({x.size(0), x.size(1), y.size(2), y.size(3), y.size(4)});
}

}  // namespace

Tensor psnr(const Tensor& prediction, const Tensor& truth, double max_val) {
  const DType dtype = comparing_dtype("psnr", prediction, truth);
  if (prediction.dim() < 2) fail("psnr: expected a batch (N, C, ...), but got {}", to_string(prediction.shape()));
  check_above_zero("psnr", "max_val", max_val);
  const Tensor error = (prediction.to(dtype) - truth.to(dtype)) / max_val;
  return -10 / std::numbers::ln10 * log(mean_of_each_sample(pow(error, 2)));
}

Tensor ssim(const Tensor& prediction, const Tensor& truth, const SsimOptions& options) {
  const DType dtype = comparing_dtype("ssim", prediction, truth);
  if (prediction.dim() != 5) fail("ssim: expected a batch (N, C, D, H, W), but got {}", to_string(prediction.shape()));
  const auto fits = [&](std::int64_t size, int axis) { return size >= 1 && size <= prediction.size(axis); };
  if (!fits(options.win_size.d, 2) || !fits(options.win_size.h, 3) || !fits(options.win_size.w, 4)) {
    fail("ssim: win_size must be 1 or more and fit inside the volumes of {}, but is {}", to_string(prediction.shape()),
         to_string(options.win_size));
  }
  check_above_zero("ssim", "data_range", options.data_range);
  check_above_zero("ssim", "kernel_sigma", options.kernel_sigma);

  const Autocast off(DType::BFloat16, /*enabled=*/false);  // a variance is a small difference of large numbers
  const Tensor a = prediction.to(dtype);
  const Tensor b = truth.to(dtype);
  const Tensor mean_a = window_means(a, options);
  const Tensor mean_b = window_means(b, options);
  const Tensor product = mean_a * mean_b;
  const Tensor squares = mean_a * mean_a + mean_b * mean_b;
  const Tensor covariance = window_means(a * b, options) - product;
  const Tensor variances = window_means(a * a + b * b, options) - squares;
  const double c1 = std::pow(options.k1 * options.data_range, 2);
  const double c2 = std::pow(options.k2 * options.data_range, 2);
  return mean_of_each_sample((2 * product + c1) / (squares + c1) * (2 * covariance + c2) / (variances + c2));
}

}  // namespace voxgrad
