// Where a pass cannot do the work around the convolution as it goes, that work is done here, before or after it.
#include "kernels/blocks.hpp"

#include "kernels/conv/kept_weights.hpp"
#include "kernels/conv/passes.hpp"
#include "kernels/conv/tensor_buffers.hpp"
#include "kernels/copy.hpp"
#include "kernels/half_tensors.hpp"
#include "precision.hpp"
#include "storage/tensor_impl.hpp"

namespace voxgrad::kernels {
namespace {

InputBuffer buffer_of(const ConvInput& input) {
  InputBuffer buffer = {reading(input.x)};
  if (input.joined.defined()) {
    const Shape& step = input.joined.strides();
    buffer.joined = {.data = const_cast<float*>(elements_of<float>(input.joined)),
                     .first = input.x.size(1),
                     .sample_step = step[0],
                     .channel_step = step[1],
                     .step = {step[2], step[3], step[4]}};
  }
  if (input.norm.defined()) {
    buffer.norm = {.centres = elements_of<float>(input.norm),
                   .term_step = input.norm.strides()[1],
                   .sample_step = input.norm.strides()[0],
                   .slope = static_cast<float>(input.slope)};
  }
  return buffer;
}

bool can_fuse(const ConvGeometry& geometry, Pass pass, const Tensor& a, const Tensor& b, bool is_winograd_on) {
  return a.dtype() == DType::Float32 && b.dtype() == DType::Float32 && ResolvedConv::of(geometry).data_axes[1] == 1 &&
         packs_voxels(geometry, pass, is_winograd_on);
}

}  // namespace

Tensor block_output(const ConvGeometry& geometry, const ConvInput& input, const Tensor& weight, const Tensor& bias,
                    const Shortcuts& shortcuts) {
  Tensor y = empty_volume(geometry, geometry.output_shape(), product_dtype(input.x.dtype(), weight.dtype()),
                          geometry.out_channels());
  const Tensor& residual = shortcuts.residual;
  const bool has_more = input.joined.defined() || input.norm.defined() || input.layer || residual.defined();
  with_kept_weights(geometry, weight, shortcuts.keeps_weights, [&](const Options& options, Prediction prediction) {
    const bool fuses = has_more && can_fuse(geometry, Pass::Output, weight, y, prediction.is_winograd_on);
    const bool fuses_residual = fuses && residual.defined() && residual.strides() == y.strides();
    const bool fuses_input = fuses && (!input.layer || can_follow(buffer_of(input), input.layer->geometry, geometry,
                                                                  prediction.is_winograd_on));
    const ConvInput x = fuses_input ? input : ConvInput{computed(input)};
    std::optional<LayerBefore> before;
    if (const auto& layer = x.layer) {
      prediction.before = &before.emplace(
          LayerBefore{layer->geometry, reading(layer->weight), reading_bias(layer->bias), layer->epilogue});
    }
    prediction.epilogue = shortcuts.epilogue;
    prediction.residual = fuses_residual ? elements_of<float>(residual) : nullptr;
    conv_output(geometry, buffer_of(x), reading(widened(weight)), reading_bias(widened(bias)), writing(y), options,
                prediction);
    if (residual.defined() && !fuses_residual) add_into(y, residual);
  });
  return y;
}

// A stand-in must reach nothing but the hook of `cat`. Watchers and per-sample gradients, which would look at it, also
// keep a handle on each dy. An image's gradient would first pass through the hook of `unsqueeze`.
Tensor input_grad_in_parts(const ConvGeometry& geometry, const Tensor& dy, const Tensor& weight,
                           std::int64_t first_joined) {
  const bool is_winograd_on = is_winograd_enabled();
  Shape shape = geometry.input_shape();
  if (!TensorImpl::is_sole_owner(dy) || shape[2] == 1 ||
      !can_fuse(geometry, Pass::InputGrad, dy, weight, is_winograd_on))
    return {};
  const auto part = [&](std::int64_t channels) {
    shape[1] = channels;
    return empty_volume(geometry, shape, DType::Float32, channels);
  };
  const ConvInput dx = {part(first_joined), part(geometry.in_channels() - first_joined)};
  conv_input_grad(geometry, reading(dy), reading(weight), buffer_of(dx), is_winograd_on);
  return stand_in_for(dx);
}

Tensor block_weight_grad(const ConvGeometry& geometry, const Tensor& dy, const ConvInput& input) {
  const bool is_winograd_on = is_winograd_enabled();
  if (!can_fuse(geometry, Pass::WeightGrad, dy, input.x, is_winograd_on))
    return conv_weight_grad(geometry, dy, computed(input));
  Tensor dweight = empty(geometry.weight_shape(), DType::Float32);
  conv_weight_grad(geometry, reading(dy), buffer_of(input), writing(dweight), is_winograd_on);
  return dweight;
}

}  // namespace voxgrad::kernels
