// Two patterns are fused:
//
//   a norm, then a ReLU or a leaky ReLU                                          always
//   a convolution, then a batch norm in eval mode or an activation, or both      while no tape is recording
//
// Only the library's exact types count, since a subclass may override `forward`.
#include "module/fusion.hpp"

#include <optional>
#include <typeinfo>
#include <voxgrad/autocast.hpp>
#include <voxgrad/conv_layers.hpp>
#include <voxgrad/norm_layers.hpp>
#include <voxgrad/op_layers.hpp>
#include <voxgrad/tape.hpp>

#include "anomaly_mode.hpp"
#include "call_observer.hpp"
#include "fused_conv.hpp"
#include "kernels/norm.hpp"
#include "trace.hpp"

namespace voxgrad {
namespace {

/// Layer number `index` as a `Base`, if it is there and is exactly one of `Types`.
template <class Base, class... Types>
Base* layer_at(Sequential& layers, std::int64_t index) {
  if (index >= layers.size()) return nullptr;
  Module& layer = layers[index];
  return ((typeid(layer) == typeid(Types)) || ...) ? static_cast<Base*>(&layer) : nullptr;
}

/// The slope below zero, if that layer is a ReLU or a leaky one.
std::optional<double> slope_at(Sequential& layers, std::int64_t index) {
  if (const auto* leaky = layer_at<LeakyReLU, LeakyReLU>(layers, index)) return leaky->negative_slope();
  return layer_at<ReLU, ReLU>(layers, index) != nullptr ? std::optional(0.0) : std::nullopt;
}

bool is_float32(const Tensor& tensor) { return tensor.defined() && tensor.dtype() == DType::Float32; }

bool is_none_or_per_channel(const Tensor& tensor, std::int64_t channels) {
  return !tensor.defined() || (is_float32(tensor) && tensor.shape() == Shape{channels});
}

}  // namespace

std::int64_t Fusion::run_from(Sequential& layers, std::int64_t first, Tensor& x) {
  // A summary and an export want to see each layer, and an anomaly should be blamed on the right one.
  if (CallObserver::current == nullptr && Trace::current() == nullptr && !is_detecting_anomalies()) {
    if (const std::int64_t count = run_norm(layers, first, x)) return count;
    if (const std::int64_t count = run_convolution(layers, first, x)) return count;
  }
  x = layers[first](x);
  return 1;
}

std::int64_t Fusion::run_norm(Sequential& layers, std::int64_t first, Tensor& x) {
  auto* const norm =
      layer_at<NormNd, InstanceNorm3d, InstanceNorm2d, GroupNorm, BatchNorm3d, BatchNorm2d, BatchNorm1d>(layers, first);
  const std::optional<double> slope = slope_at(layers, first + 1);
  if (norm == nullptr || !slope || norm->spec().options.activation != Activation::none()) return 0;
  const NormOptions options = {.eps = norm->spec().options.eps, .activation = Activation::leaky_relu(*slope)};
  x = run_in_name_of(*norm, [&] { return norm->normalize(x, options); });
  return 2;
}

// Whatever is not as expected here is left to the layers themselves, which either cope with it or say what is wrong.
std::int64_t Fusion::run_convolution(Sequential& layers, std::int64_t first, Tensor& x) {
  auto* const conv = layer_at<ConvNd, Conv3d, ConvTranspose3d, Conv2d, ConvTranspose2d>(layers, first);
  if (conv == nullptr || is_grad_enabled() || Autocast::current() || !is_float32(x) || !is_float32(conv->weight))
    return 0;
  const ConvNd::Spec& spec = conv->spec_;
  const bool planar = spec.planar;
  const std::int64_t channels = spec.out_channels;
  const bool is_usual = x.dim() == (planar ? 4 : 5) && spec.options.data_layout == "NCDHW" &&
                        is_none_or_per_channel(conv->bias, channels);
  if (!is_usual) return 0;

  kernels::Epilogue epilogue;
  std::int64_t next = first + 1;
  Activation own_activation;
  auto* const norm =
      planar ? layer_at<BatchNormNd, BatchNorm2d>(layers, next) : layer_at<BatchNormNd, BatchNorm3d>(layers, next);
  if (norm != nullptr) {
    bool is_fixed = !norm->is_training() && norm->spec().channels == channels && norm->running_mean.defined() &&
                    norm->running_var.defined();
    for (const Tensor& values : {norm->running_mean, norm->running_var, norm->weight, norm->bias}) {
      is_fixed &= is_none_or_per_channel(values, channels);
    }
    if (!is_fixed) return 0;
    epilogue = kernels::norm_as_epilogue({norm->running_mean, norm->running_var}, norm->weight, norm->bias,
                                         norm->spec().options.eps);
    own_activation = norm->spec().options.activation;
    ++next;
  }

  using enum kernels::Epilogue::Function;
  if (own_activation != Activation::none()) {
    epilogue.activation = LeakyRelu;
    epilogue.slope = static_cast<float>(own_activation.negative_slope());
  } else {
    const std::optional<double> slope = slope_at(layers, next);
    if (slope) epilogue.activation = LeakyRelu;
    if (layer_at<GELU, GELU>(layers, next) != nullptr) epilogue.activation = Gelu;
    if (layer_at<SiLU, SiLU>(layers, next) != nullptr) epilogue.activation = Silu;
    epilogue.slope = static_cast<float>(slope.value_or(0));
    if (epilogue.activation != None) ++next;
  }
  if (next == first + 1) return 0;

  try {
    x = run_in_name_of(*conv, [&] {
      if (!planar) return fused_conv(spec.transposed, x, conv->weight, conv->bias, spec.options, epilogue);
      return fused_conv(spec.transposed, x.unsqueeze(2), conv->weight.unsqueeze(2), conv->bias, spec.options, epilogue)
          .squeeze(2);
    });
  } catch (const Error&) {
    return 0;
  }
  return next - first;
}

}  // namespace voxgrad
