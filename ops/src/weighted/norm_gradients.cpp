// The formulas are those of the fused kernel, with u = x - mean, r = 1 / sqrt(variance + eps), and g the gradient
// before the activation:
//
//   dbias = sum(g)      dweight = sum(g u r)      dx = r (weight g - mean(weight g) - u r^2 mean(weight g u))
//
// The means are over a group. Everything that is one number for each channel is worked out first, on small tensors.
#include "weighted/norm_gradients.hpp"

#include <voxgrad/activation.hpp>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/math.hpp>
#include <voxgrad/reduce.hpp>

#include "elementwise/piecewise.hpp"
#include "hook_ops.hpp"
#include "precision.hpp"

namespace voxgrad {

void give_recorded_norm_grads(const kernels::Norm& norm, const kernels::NormSaved& saved, Backward& back) {
  if (saved.x_or_y.numel() == 0) return;
  const DType dtype = working_dtype(saved.x_or_y.dtype());
  const Tensor kept = saved.x_or_y.to(dtype);
  const Tensor dy = back.dy().to(dtype);
  const std::int64_t channels = kept.size(1);
  Shape per_sample(kept.dim(), 1);  // (N, C, 1, ...)
  per_sample[0] = kept.size(0);
  per_sample[1] = channels;
  Shape per_channel = per_sample;  // (1, C, 1, ...)
  per_channel[0] = 1;
  const double voxels = static_cast<double>(kept.numel()) / static_cast<double>(kept.size(0) * channels);

  // From each channel's sum to the mean of its group.
  const auto group_mean = [&](const Tensor& sums) {
    const Tensor groups = sums.reshape({kept.size(0), -1, norm.channels_per_group});
    const Tensor means = mean(groups, norm.over_batch ? Axes{0, 2} : Axes{2}, /*keepdim=*/true) / voxels;
    return means.expand(groups.shape()).reshape(per_sample);
  };
  const Tensor weight = saved.weight.defined() ? saved.weight.reshape(per_channel) : ones({}, dtype);
  const Tensor bias = saved.bias.defined() ? saved.bias.reshape(per_channel) : zeros({}, dtype);
  const Shape& per_statistic = norm.over_batch ? per_channel : per_sample;
  const Tensor saved_mean = saved.statistics.mean.to(dtype).reshape(per_statistic);
  const Tensor saved_r = pow(saved.statistics.variance + norm.eps, -0.5).to(dtype).reshape(per_statistic);

  // Moving x by a constant changes nothing in a norm that subtracts the mean. So if y was saved, x less its mean
  // serves as x, and is had by undoing the norm.
  Tensor x = kept;
  Tensor before_activation = kept;  // only its sign is used
  {
    const NoGrad constants;
    if (saved.is_output) {
      x = ((norm.slope == 1 ? kept : leaky_relu(kept, 1 / norm.slope)) - bias) / (weight * saved_r);
    } else if (norm.slope != 1) {
      before_activation = (kept - saved_mean) * (weight * saved_r) + bias;
    }
  }
  if (saved.is_output) x = as_input(back, 0, x);

  Tensor u;
  Tensor r = saved_r;
  if (norm.fixed_statistics) {
    u = saved.is_output ? x : x - saved_mean;
  } else {
    u = x - group_mean(sum_to(x, per_sample));
    r = pow(group_mean(sum_to(pow(u, 2), per_sample)) + norm.eps, -0.5);
  }
  const Tensor g =
      norm.slope == 1 ? dy : times_slope(kernels::Formula::LeakyReluGrad, before_activation, dy, norm.slope);
  const Tensor g_sum = sum_to(g, per_sample);
  const Tensor g_u_sum = sum_to(g * u, per_sample);
  if (back.needs(2)) back.give(2, sum_to(g_sum, per_channel).reshape({channels}));
  if (back.needs(1)) back.give(1, sum_to(g_u_sum * r, per_channel).reshape({channels}));
  if (!back.needs(0)) return;
  const Tensor direct = g * (weight * r);
  if (norm.fixed_statistics) return back.give(0, direct);
  back.give(0, direct + u * (-pow(r, 3) * group_mean(weight * g_u_sum)) + -r * group_mean(weight * g_sum));
}

}  // namespace voxgrad
