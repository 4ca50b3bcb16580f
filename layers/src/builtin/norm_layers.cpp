#include <voxgrad/norm_layers.hpp>

#include "builtin/layer_setup.hpp"
#include "checks.hpp"

namespace voxgrad {
namespace {

Tensor per_channel(bool wanted, std::int64_t channels, double value, const LayerOptions& layer) {
  return wanted ? full({channels}, value, layer.dtype) : Tensor();
}

}  // namespace

NormNd::NormNd(const Spec& spec, const LayerOptions& layer)
    : weight(register_parameter("weight", per_channel(spec.affine, checked(spec, layer).channels, 1, layer))),
      bias(register_parameter("bias", per_channel(spec.affine && layer.bias, spec.channels, 0, layer))),
      spec_(spec) {}

const NormNd::Spec& NormNd::checked(const Spec& spec, const LayerOptions& layer) {
  checked_positive(spec.name, "the number of channels", spec.channels);
  checked_dtype(spec.name, layer);
  check_at_least(spec.name, "eps", spec.options.eps, 0);
  return spec;
}

void NormNd::check_input(const Tensor& x) const {
  check_defined(spec_.name, "the input", x);
  const bool fits = spec_.spatial_axes < 0 ? x.dim() >= 2 : x.dim() == 2 + spec_.spatial_axes;
  if (fits && x.size(1) == spec_.channels) return;
  const char* rest = spec_.spatial_axes == 3 ? "D, H, W" : spec_.spatial_axes == 2 ? "H, W" : "...";
  fail("{}: expected an input (N, {}, {}), but got {}", spec_.name, spec_.channels, rest, to_string(x.shape()));
}

Tensor NormNd::normalize(const Tensor& x, const NormOptions& options) {
  check_input(x);
  return instance_norm(x, weight, bias, options);
}

std::string NormNd::extra_repr() const {
  std::string text = fmt::format("{}, eps={}, affine={}", spec_.channels, spec_.options.eps, spec_.affine);
  const double slope = spec_.options.activation.negative_slope();
  if (slope != 1) text += slope == 0 ? ", activation=relu" : fmt::format(", activation=leaky_relu({})", slope);
  return text;
}

InstanceNorm3d::InstanceNorm3d(std::int64_t num_features, const InstanceNormOptions& options, const LayerOptions& layer)
    : NormNd({"InstanceNorm3d", num_features, 3, options.affine, {options.eps, options.activation}}, layer) {}

InstanceNorm2d::InstanceNorm2d(std::int64_t num_features, const InstanceNormOptions& options, const LayerOptions& layer)
    : NormNd({"InstanceNorm2d", num_features, 2, options.affine, {options.eps, options.activation}}, layer) {}

GroupNorm::GroupNorm(std::int64_t num_groups, std::int64_t num_channels, const GroupNormOptions& options,
                     const LayerOptions& layer)
    : NormNd({"GroupNorm", num_channels, -1, options.affine, {options.eps, options.activation}}, layer),
      num_groups_(checked_positive("GroupNorm", "num_groups", num_groups)) {
  if (num_channels % num_groups != 0)
    fail("GroupNorm: {} groups must divide the {} channels", num_groups, num_channels);
}

Tensor GroupNorm::normalize(const Tensor& x, const NormOptions& options) {
  check_input(x);
  return group_norm(x, num_groups_, weight, bias, options);
}

std::string GroupNorm::extra_repr() const { return fmt::format("{}, {}", num_groups_, NormNd::extra_repr()); }

BatchNormNd::BatchNormNd(const char* name, std::int64_t num_features, std::int64_t spatial_axes,
                         const BatchNormOptions& options, const LayerOptions& layer)
    : NormNd({name, num_features, spatial_axes, options.affine, {options.eps, options.activation}}, layer),
      running_mean(register_buffer("running_mean", per_channel(options.track_running_stats, num_features, 0, layer))),
      running_var(register_buffer("running_var", per_channel(options.track_running_stats, num_features, 1, layer))),
      num_batches_tracked(
          register_buffer("num_batches_tracked", options.track_running_stats ? zeros({}, DType::Int32) : Tensor())),
      momentum_(options.momentum) {
  check_fraction(name, "momentum", momentum_);
}

Tensor BatchNormNd::normalize(const Tensor& x, const NormOptions& options) {
  check_input(x);
  const bool tracks = running_mean.defined();
  Tensor y = batch_norm(x, running_mean, running_var, weight, bias,
                        {.training = is_training() || !tracks,
                         .momentum = momentum_,
                         .eps = options.eps,
                         .activation = options.activation});
  if (is_training() && tracks) num_batches_tracked.fill_(num_batches_tracked.item() + 1);
  return y;
}

std::string BatchNormNd::extra_repr() const {
  return NormNd::extra_repr() +
         (running_mean.defined() ? fmt::format(", momentum={}", momentum_) : ", track_running_stats=false");
}

LayerNorm::LayerNorm(const OneOrMany<std::int64_t>& normalized_shape, const LayerNormOptions& options,
                     const LayerOptions& layer)
    : weight(register_parameter("weight", {})),
      bias(register_parameter("bias", {})),
      shape_(normalized_shape.values()),
      eps_(options.eps) {
  checked_positive("LayerNorm", "the number of sizes", std::ssize(shape_));
  for (const std::int64_t size : shape_) checked_positive("LayerNorm", "each size", size);
  check_at_least("LayerNorm", "eps", eps_, 0);
  const DType dtype = checked_dtype("LayerNorm", layer);
  if (options.elementwise_affine) weight = ones(shape_, dtype).set_requires_grad().set_name("weight");
  if (options.elementwise_affine && layer.bias) bias = zeros(shape_, dtype).set_requires_grad().set_name("bias");
}

Tensor LayerNorm::forward(const Tensor& x) { return layer_norm(x, shape_, weight, bias, eps_); }

std::string LayerNorm::extra_repr() const {
  return fmt::format("{}, eps={}, elementwise_affine={}", to_string(shape_), eps_, weight.defined());
}

}  // namespace voxgrad
