#include "fused_conv.hpp"

#include <algorithm>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/autocast.hpp>

#include "deferral.hpp"
#include "kernels/blocks.hpp"
#include "kernels/norm.hpp"
#include "observer.hpp"
#include "spatial/through_3d.hpp"
#include "weighted/conv_arguments.hpp"

namespace voxgrad {

static bool can_run_fused(const Tensor& x, const ConvBlock& block) {
  const auto is_float32 = [](const Tensor& t) { return t.defined() && t.dtype() == DType::Float32; };
  const ConvOptions& options = block.options;
  if (is_grad_enabled() || Autocast::current() || !may_fuse() || options.data_layout != "NCDHW") return false;
  if (!is_float32(x) || !is_float32(block.weight) || block.weight.dim() != (block.planar ? 4 : 5)) return false;
  if (block.bias.defined() && !is_float32(block.bias)) return false;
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
  const kernels::ConvInput* const deferred = kernels::deferred_in(x);
  kernels::ConvInput input = deferred ? *deferred : kernels::ConvInput{x};
  const bool is_deferred = Deferral::applies_to(x) && is_1x1x1(weight) && !residual.defined() && !input.layer;
  if (is_deferred) input.layer = {geometry, weight, block.bias, epilogue};
  Tensor y = is_deferred ? kernels::stand_in_for(input)
                         : kernels::block_output(geometry, input, weight, block.bias, shortcuts);
  y = record(op, {x, weight, block.bias, shortcuts.residual}, y, {},
             nullptr);  // no tape is recording, but a profiler may be
  return residual.defined() && !takes_residual ? y + residual : y;
}

std::optional<Tensor> fused_conv(const Tensor& x, const ConvBlock& block) {
  if (!can_run_fused(x, block)) return std::nullopt;
  if (!block.planar) return run_fused(x, block.weight, block);
  return through_3d(block.transposed ? "conv_transpose2d" : "conv2d", x,
                    [&](const Tensor& volume) { return run_fused(volume, block.weight.unsqueeze(2), block); });
}

}  // namespace voxgrad
