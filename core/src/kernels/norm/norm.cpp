// The norms' mathematics, as reference.hpp has it, but worked out on one number for each channel. With r = 1 /
// sqrt(variance + eps):
//
//   x_hat = (x - mean) r      z = x_hat weight + bias      y = leaky_relu(z)      g = the gradient of z
//   dbias = sum(g)            dweight = sum(g x_hat)
//   dx = r (weight g - mean(weight g) - x_hat mean(weight g x_hat)), where the means are over a group.
#include "kernels/norm.hpp"

#include <cmath>
#include <numeric>

#include "kernels/axis_split.hpp"
#include "kernels/copy.hpp"
#include "kernels/deferred.hpp"
#include "kernels/norm/channel_passes.hpp"
#include "layout.hpp"
#include "precision.hpp"

namespace voxgrad::kernels {
namespace {

// x_hat = (z - bias) / weight magnifies the rounding of z by |bias / weight|: allow it four bits.
constexpr double largest_bias_ratio = 16;
// Weights and slopes below this could take y down among the subnormal numbers.
constexpr double smallest_factor = 1e-10;
// The half types have fewer bits to spare, and float16 has a narrow range.
constexpr double largest_half_bias_ratio = 2;
constexpr double smallest_float16_factor = 1e-3;

std::vector<double> values_or(const Tensor& values, std::int64_t count, double otherwise) {
  return values.defined() ? values_of(values) : std::vector<double>(count, otherwise);
}

// Replaces each value with the mean of its group's.
void average_groups(const Norm& norm, PerChannel& values) {
  const std::int64_t width = norm.channels_per_group;
  for (auto group = values.begin(); width > 1 && group != values.end(); group += width)
    std::fill_n(group, width, std::accumulate(group, group + width, 0.0) / static_cast<double>(width));
}

// A group's variance is the mean of its channels' variances, plus the variance of their means.
NormStatistics statistics_of(const Norm& norm, const Tensor& x, const NormStatistics& given) {
  const Shape shape = {norm.over_batch ? 1 : x.size(0), x.size(1)};
  const auto in_shape = [&](const PerChannel& values) { return tensor_of(values, shape, DType::Float64); };
  if (norm.fixed_statistics) return {in_shape(values_of(given.mean)), in_shape(values_of(given.variance))};

  auto [own_mean, variance] = channel_moments(x, count_elements(shape));
  PerChannel mean = own_mean;
  average_groups(norm, mean);
  for (std::size_t i = 0; i < mean.size(); ++i) variance[i] += (own_mean[i] - mean[i]) * (own_mean[i] - mean[i]);
  average_groups(norm, variance);
  return {in_shape(mean), in_shape(variance)};
}

// What the passes need, and how to get from their u to x_hat = u * x_hat_scale + x_hat_shift.
struct Coefficients {
  ChannelTerms terms = {};
  PerChannel x_hat_scale = {};
  PerChannel x_hat_shift = {};
};

Coefficients coefficients_of(const Norm& norm, const NormSaved& saved) {
  const std::int64_t channels = saved.x_or_y.size(1);
  const bool is_single = saved.x_or_y.dtype() != DType::Float64;
  const std::vector<double> weight = values_or(saved.weight, channels, 1);
  const std::vector<double> bias = values_or(saved.bias, channels, 0);
  const PerChannel mean = values_of(saved.statistics.mean);
  const PerChannel variance = values_of(saved.statistics.variance);

  Coefficients all = {.terms = {.slope = norm.slope, .x_is_output = saved.is_output}};
  for (PerChannel* values :
       {&all.terms.centre, &all.terms.scale, &all.terms.shift, &all.x_hat_scale, &all.x_hat_shift}) {
    values->reserve(mean.size());
  }
  for (std::size_t i = 0; i < mean.size(); ++i) {
    const std::size_t c = i % channels;
    const double r = 1 / std::sqrt(variance[i] + norm.eps);
    // The passes subtract the mean as a float. What that rounds away goes into the shift.
    const double rounded_mean = is_single ? static_cast<float>(mean[i]) : mean[i];
    const double remainder = (rounded_mean - mean[i]) * r;
    all.terms.centre.push_back(saved.is_output ? bias[c] : rounded_mean);
    all.terms.scale.push_back(r * weight[c]);
    all.terms.shift.push_back(remainder * weight[c] + bias[c]);
    all.x_hat_scale.push_back(saved.is_output ? 1 / weight[c] : r);
    all.x_hat_shift.push_back(saved.is_output ? 0 : remainder);
  }
  return all;
}

// Completes the terms of dx = g * g_factor + u * u_factor + constant, given each channel's sums of g and of g x_hat.
void add_input_grad_terms(const Norm& norm, const NormSaved& saved, PerChannel g, PerChannel g_x_hat,
                          Coefficients& all) {
  const std::int64_t channels = saved.x_or_y.size(1);
  const std::int64_t voxels = saved.x_or_y.numel() / static_cast<std::int64_t>(g.size());
  const std::vector<double> weight = values_or(saved.weight, channels, 1);
  const PerChannel variance = values_of(saved.statistics.variance);
  for (std::size_t i = 0; i < g.size(); ++i) {
    const double factor = weight[i % channels] / static_cast<double>(voxels);
    g[i] = norm.fixed_statistics ? 0 : g[i] * factor;
    g_x_hat[i] = norm.fixed_statistics ? 0 : g_x_hat[i] * factor;
  }
  average_groups(norm, g);
  average_groups(norm, g_x_hat);

  all.terms.g_factor = all.terms.scale;
  all.terms.u_factor.reserve(g.size());
  all.terms.constant.reserve(g.size());
  for (std::size_t i = 0; i < g.size(); ++i) {
    const double r = 1 / std::sqrt(variance[i] + norm.eps);
    all.terms.u_factor.push_back(-r * g_x_hat[i] * all.x_hat_scale[i]);
    all.terms.constant.push_back(-r * (g[i] + g_x_hat[i] * all.x_hat_shift[i]));
  }
}

}  // namespace

NormOutput norm_output(const Norm& norm, const Tensor& x, const Tensor& weight, const Tensor& bias,
                       const NormStatistics& given, const Tensor& into) {
  const Tensor y = into.defined() ? into : empty_in_order(x.shape(), volume_order(x), x.dtype());
  if (x.numel() == 0) return {y};
  const NormStatistics statistics = statistics_of(norm, x, given);
  channel_output(x, coefficients_of(norm, {x, false, weight, bias, statistics}).terms, y);
  return {y, statistics};
}

NormOutput deferred_norm_output(const Norm& norm, const Tensor& x, const Tensor& weight, const Tensor& bias,
                                const NormStatistics& given) {
  const NormStatistics statistics = statistics_of(norm, x, given);
  const ChannelTerms terms = coefficients_of(norm, {x, false, weight, bias, statistics}).terms;
  const std::int64_t channels = x.size(1);
  const Tensor table = empty({statistics.mean.size(0), 3, channels}, DType::Float32);
  float* next = elements_to_write<float>(table);
  for (std::int64_t n = 0; n < table.size(0); ++n) {
    for (const PerChannel* term : {&terms.centre, &terms.scale, &terms.shift})
      next = std::copy_n(&(*term)[n * channels], channels, next);
  }
  const Tensor per_sample = broadcast_view("norm", table, {x.size(0), 3, channels});
  return {stand_in_for({.x = x, .norm = per_sample, .slope = norm.slope}), statistics};
}

Epilogue norm_as_epilogue(const NormStatistics& given, const Tensor& weight, const Tensor& bias, double eps) {
  const Tensor like_x = as_strided(given.mean, {1, given.mean.numel()}, {0, 0});  // only its shape and dtype are read
  const ChannelTerms terms = coefficients_of({.eps = eps}, {like_x, false, weight, bias, given}).terms;
  const auto rounded = [](const PerChannel& values) { return std::vector<float>(values.begin(), values.end()); };
  return {.centre = rounded(terms.centre), .scale = rounded(terms.scale), .shift = rounded(terms.shift)};
}

bool norm_is_invertible(const Norm& norm, DType dtype, const Tensor& weight, const Tensor& bias) {
  if (norm.slope < (dtype == DType::Float16 ? smallest_float16_factor : smallest_factor)) return false;
  const std::int64_t channels = weight.defined() ? weight.numel() : bias.defined() ? bias.numel() : 0;
  const std::vector<double> weights = values_or(weight, channels, 1);
  const std::vector<double> biases = values_or(bias, channels, 0);
  for (std::int64_t c = 0; c < channels; ++c) {
    const double size = std::abs(weights[c]);
    if (size < smallest_factor || std::abs(biases[c]) > largest_bias_ratio * size) return false;
    if (is_half(dtype) && std::abs(biases[c]) > largest_half_bias_ratio * size) return false;
    if (dtype == DType::Float16 && size * norm.slope < smallest_float16_factor) return false;
  }
  return true;
}

NormGrads norm_grads(const Norm& norm, const NormSaved& saved, const Tensor& dy, bool wants_dx, const Tensor& into) {
  const Tensor& x = saved.x_or_y;
  const Tensor dx = !wants_dx        ? Tensor()
                    : into.defined() ? into
                                     : empty_in_order(x.shape(), volume_order(x), x.dtype());
  std::vector<double> dweight(x.size(1));
  std::vector<double> dbias(x.size(1));
  if (x.numel() > 0) {
    Coefficients all = coefficients_of(norm, saved);
    const auto [g, g_times_u] = channel_grad_sums(x, dy, all.terms);
    PerChannel g_x_hat(g.size());
    for (std::size_t i = 0; i < g.size(); ++i) {
      g_x_hat[i] = g_times_u[i] * all.x_hat_scale[i] + g[i] * all.x_hat_shift[i];
      dweight[i % dweight.size()] += g_x_hat[i];
      dbias[i % dbias.size()] += g[i];
    }
    if (wants_dx) {
      add_input_grad_terms(norm, saved, g, g_x_hat, all);
      channel_input_grad(x, dy, all.terms, dx);
    }
  }
  const DType dtype = working_dtype(x.dtype());
  return {dx, tensor_of(dweight, {x.size(1)}, dtype), tensor_of(dbias, {x.size(1)}, dtype)};
}

}  // namespace voxgrad::kernels
