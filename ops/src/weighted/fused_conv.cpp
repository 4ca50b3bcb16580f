#include "fused_conv.hpp"

#include <algorithm>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/autocast.hpp>
#include <voxgrad/conv.hpp>

#include "deferral.hpp"
#include "kernels/blocks.hpp"
#include "kernels/norm.hpp"
#include "observer.hpp"
#include "spatial/through_3d.hpp"
#include "weighted/conv_arguments.hpp"
#include "weighted/deferred_conv.hpp"

namespace voxgrad {

static bool is_float32(const Tensor& t) { return t.defined() && t.dtype() == DType::Float32; }

static bool can_take_epilogue(const Tensor& x, const ConvBlock& block) {
  if (Autocast::current() || !may_fuse() || block.options.data_layout != "NCDHW") return false;
  if (!is_float32(x) || !is_float32(block.weight) || block.weight.dim() != (block.planar ? 4 : 5)) return false;
  return !block.bias.defined() || is_float32(block.bias);
}

static bool can_run_fused(const Tensor& x, const ConvBlock& block) {
  const ConvOptions& options = block.options;
  if (is_grad_enabled() || !can_take_epilogue(x, block)) return false;
  if (!block.norm) return block.activation != kernels::Epilogue::Function::None || block.residual.defined();

  const auto output_axis =
      options.weight_layout.empty() ? std::size_t{block.transposed} : options.weight_layout.find('O');
  if (output_axis >= block.weight.shape().size()) return false;
  const Shape channels = {block.weight.shape()[output_axis] * (block.transposed ? options.groups : 1)};
  const auto fits = [&](const Tensor& t) { return is_float32(t) && t.shape() == channels && t.numel() > 0; };
  const auto& [mean, variance, weight, bias, eps] = *block.norm;
  return fits(mean) && fits(variance) && (!weight.defined() || fits(weight)) && (!bias.defined() || fits(bias));
}

static Tensor run_fused(const Tensor& x, const Tensor& weight, const ConvBlock& block) {
  const OpDescriptor& op = block.transposed ? conv_transpose3d_op : conv3d_op;
  const ConvGeometry geometry = resolve(op, x, weight, block.bias, block.options);
  kernels::Epilogue epilogue;
  if (const auto& norm = block.norm) {
    epilogue = kernels::norm_as_epilogue({norm->mean, norm->variance}, norm->weight, norm->bias, norm->eps);
  }
  epilogue.activation = block.activation;
  epilogue.slope = static_cast<float>(block.slope);
  const bool has_epilogue = block.norm || block.activation != kernels::Epilogue::Function::None;
  const Tensor& residual = block.residual;
  const bool takes_residual =
      residual.defined() && residual.dtype() == DType::Float32 && residual.shape() == geometry.output_shape();
  const kernels::Shortcuts shortcuts = {true, has_epilogue ? &epilogue : nullptr, takes_residual ? residual : Tensor()};
  kernels::ConvInput input = kernels::input_of(x);
  const bool is_deferred = Deferral::applies_to(x) && is_1x1x1(weight) && !residual.defined() && !input.layer;
  if (is_deferred) input.layer = {geometry, weight, block.bias, epilogue};
  Tensor y = is_deferred ? kernels::stand_in_for(input)
                         : kernels::block_output(geometry, input, weight, block.bias, shortcuts);
  y = record(op, {x, weight, block.bias, shortcuts.residual}, y, {},
             nullptr);  // no tape is recording, but a profiler may be
  return residual.defined() && !takes_residual ? y + residual : y;
}

static Tensor run_rectified(const Tensor& x, const Tensor& weight, const ConvBlock& block) {
  const OpDescriptor& op = block.transposed ? conv_transpose3d_op : conv3d_op;
  const ConvGeometry geometry = resolve(op, x, weight, block.bias, block.options);
  if (!Deferral::applies_to(geometry.output_shape(), DType::Float32))
    return (block.transposed ? conv_transpose3d : conv3d)(x, weight, block.bias, block.options);
  const OpScope scope(op);
  const kernels::Epilogue rectifier = {.activation = block.activation, .slope = static_cast<float>(block.slope)};
  const Tensor y = kernels::block_output(geometry, kernels::input_of(x), weight, block.bias, {.epilogue = &rectifier});
  return record_convolution(op, geometry, x, weight, block.bias, block.options, kernels::stand_in_for({y}));
}

static Tensor on_volumes(decltype(run_fused) run, const Tensor& x, const ConvBlock& block) {
  if (!block.planar) return run(x, block.weight, block);
  return through_3d(block.transposed ? "conv_transpose2d" : "conv2d", x,
                    [&](const Tensor& volume) { return run(volume, block.weight.unsqueeze(2), block); });
}

std::optional<Tensor> fused_conv(const Tensor& x, const ConvBlock& block) {
  return can_run_fused(x, block) ? std::optional(on_volumes(run_fused, x, block)) : std::nullopt;
}

std::optional<Tensor> conv_before_rectifier(const Tensor& x, const ConvBlock& block) {
  return can_take_epilogue(x, block) ? std::optional(on_volumes(run_rectified, x, block)) : std::nullopt;
}

}  // namespace voxgrad
