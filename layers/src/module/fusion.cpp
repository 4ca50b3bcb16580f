// Five patterns are fused:
//
//   a norm or a cat, then a convolution                                          if `Deferral` applies
//   a norm, then a ReLU or a leaky ReLU                                          always
//   a convolution, then a batch norm in eval mode or an activation, or both      if `fused_conv` can
//   such a block of 1x1x1, then another 1x1x1 convolution                        if both of those hold
//   a convolution, then a ReLU or a leaky ReLU, under a tape                     if `Deferral` applies
//
// Only the library's exact types count, since a subclass may override `forward`. A layer with a forward hook runs
// alone.
#include "module/fusion.hpp"

#include <optional>
#include <typeinfo>
#include <voxgrad/conv_layers.hpp>
#include <voxgrad/norm_layers.hpp>
#include <voxgrad/op_layers.hpp>
#include <voxgrad/rearrange.hpp>

#include "deferral.hpp"
#include "fused_conv.hpp"
#include "module_call.hpp"
#include "observer.hpp"

namespace voxgrad {
namespace {

/// The layer as a `Base`, if it is exactly one of `Types`.
template <class Base, class... Types>
Base* as_plain(Module* layer) {
  const bool is_plain =
      layer != nullptr && ((typeid(*layer) == typeid(Types)) || ...) && !ModuleCall::has_forward_hooks(*layer);
  return is_plain ? static_cast<Base*>(layer) : nullptr;
}

/// The same for layer number `index`, which need not be there.
template <class Base, class... Types>
Base* layer_at(Sequential& layers, std::int64_t index) {
  return as_plain<Base, Types...>(index < layers.size() ? &layers[index] : nullptr);
}

ConvNd* as_convolution(Module* layer) {
  return as_plain<ConvNd, Conv3d, ConvTranspose3d, Conv2d, ConvTranspose2d>(layer);
}

/// The slope below zero, if that layer is a ReLU or a leaky one.
std::optional<double> slope_at(Sequential& layers, std::int64_t index) {
  if (const auto* leaky = layer_at<LeakyReLU, LeakyReLU>(layers, index)) return leaky->negative_slope();
  return layer_at<ReLU, ReLU>(layers, index) != nullptr ? std::optional(0.0) : std::nullopt;
}

}  // namespace

std::int64_t Fusion::run_from(Sequential& layers, std::int64_t first, Tensor& x, Module* next) {
  if (const std::int64_t count = run_norm(layers, first, x, next)) return count;
  if (const std::int64_t count = run_convolution(layers, first, x)) return count;
  x = layers[first](x);
  return 1;
}

std::int64_t Fusion::run_norm(Sequential& layers, std::int64_t first, Tensor& x, Module* next) {
  auto* const norm =
      layer_at<NormNd, InstanceNorm3d, InstanceNorm2d, GroupNorm, BatchNorm3d, BatchNorm2d, BatchNorm1d>(layers, first);
  if (norm == nullptr || !may_fuse()) return 0;
  NormOptions options = norm->spec().options;
  const std::optional<double> slope =
      options.activation == Activation::none() ? slope_at(layers, first + 1) : std::nullopt;
  if (slope) options.activation = Activation::leaky_relu(*slope);
  const std::int64_t count = slope ? 2 : 1;
  const Deferral deferral(as_convolution(first + count < layers.size() ? &layers[first + count] : next) != nullptr);
  const ModuleCall call(*norm);
  x = norm->normalize(x, options);
  return count;
}

Tensor Fusion::run_joined(Sequential& layers, Tensor x, Tensor skip, Module& next) {
  if (ModuleCall::has_forward_hooks(layers)) return layers(cat({x, skip}, 1));
  {
    const Deferral deferral(as_convolution(&layers[0]) != nullptr);
    x = cat({x, std::exchange(skip, {})}, 1);
  }
  return ModuleCall::run(layers, {}, [&] {
    for (std::int64_t first = 0; first < layers.size();) first += run_from(layers, first, x, &next);
    return x;
  });
}

std::int64_t Fusion::run_convolution(Sequential& layers, std::int64_t first, Tensor& x) {
  auto* const conv = as_convolution(&layers[first]);
  if (conv == nullptr) return 0;
  const ConvNd::Spec& spec = conv->spec_;
  ConvBlock block = {spec.transposed, spec.planar, conv->weight, conv->bias, spec.options};
  std::int64_t next = first + 1;

  Activation of_norm;
  auto* const norm =
      spec.planar ? layer_at<BatchNormNd, BatchNorm2d>(layers, next) : layer_at<BatchNormNd, BatchNorm3d>(layers, next);
  if (norm != nullptr && !norm->is_training()) {
    block.norm = {norm->running_mean, norm->running_var, norm->weight, norm->bias, norm->spec().options.eps};
    of_norm = norm->spec().options.activation;
    ++next;
  }

  using enum kernels::Epilogue::Function;
  if (of_norm != Activation::none()) {
    block.activation = LeakyRelu;
    block.slope = of_norm.negative_slope();
  } else {
    const std::optional<double> slope = slope_at(layers, next);
    if (slope) block.activation = LeakyRelu;
    if (layer_at<GELU, GELU>(layers, next) != nullptr) block.activation = Gelu;
    if (layer_at<SiLU, SiLU>(layers, next) != nullptr) block.activation = Silu;
    block.slope = slope.value_or(0);
    if (block.activation != None) ++next;
  }

  if (is_grad_enabled()) {
    const Deferral deferral(true);
    const ModuleCall call(*conv);
    const bool is_rectified = !block.norm && block.activation == LeakyRelu && block.slope >= 0;
    const std::optional<Tensor> y = is_rectified ? conv_before_rectifier(x, block) : std::nullopt;
    x = y.value_or(x);
    return y ? 1 : 0;  // the activation still runs, to be recorded
  }
  const ConvNd* const reader = as_convolution(next < layers.size() ? &layers[next] : nullptr);
  const Deferral deferral(reader != nullptr && is_1x1x1(reader->weight));
  const ModuleCall call(*conv);
  const std::optional<Tensor> y = fused_conv(x, block);
  x = y.value_or(x);
  return y ? next - first : 0;
}

}  // namespace voxgrad
