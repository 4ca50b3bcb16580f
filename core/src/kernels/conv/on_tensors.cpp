// The passes on tensors: each allocates its result, and describes the tensors to <voxgrad/kernels.hpp> as buffers.
#include <algorithm>
#include <voxgrad/kernels.hpp>

#include "kernels/conv.hpp"
#include "kernels/conv/kept_weights.hpp"
#include "kernels/conv/passes.hpp"
#include "kernels/conv/problem/resolved.hpp"
#include "kernels/copy.hpp"
#include "kernels/dispatch.hpp"
#include "kernels/half_tensors.hpp"
#include "layout.hpp"
#include "precision.hpp"
#include "storage/tensor_impl.hpp"

namespace voxgrad::kernels {
namespace {

Strides strides_of(const Tensor& tensor) {
  Strides strides = {};
  std::ranges::copy(tensor.strides(), strides.begin());
  return strides;
}

ConstBuffer reading(const Tensor& tensor) {
  return with_any_type(tensor.dtype(),
                       [&]<class T>() { return ConstBuffer(elements_of<T>(tensor), strides_of(tensor)); });
}

Buffer writing(const Tensor& tensor) {
  return with_any_type(tensor.dtype(),
                       [&]<class T>() { return Buffer(elements_to_write<T>(tensor), strides_of(tensor)); });
}

/// Channels-last, unless `may_be_planar` and `parts` equal parts of it would suit that.
Tensor empty_volume(const ConvGeometry& geometry, const Shape& shape, DType dtype, bool may_be_planar,
                    std::int64_t parts) {
  const auto [n, c, d, h, w] = ResolvedConv::of(geometry).data_axes;
  const bool is_planar =
      may_be_planar && c == 1 && (suits_planar(shape[c], shape[w]) || suits_planar(shape[c] / parts, shape[w]));
  return empty_in_order(shape, is_planar ? Shape{n, c, d, h, w} : Shape{n, d, h, w, c}, dtype);
}

/// A bias may be shaped (O), (1, O) or (O, 1).
ConstBuffer reading_bias(const Tensor& bias) {
  if (!bias.defined()) return {};
  return reading(as_strided(bias, {bias.numel()}, {bias.strides()[bias.size(0) > 1 ? 0 : bias.dim() - 1]}));
}

InputBuffer reading(const ConvInput& input) {
  InputBuffer buffer = {reading(input.x)};
  if (input.joined.defined()) {
    const Shape& step = input.joined.strides();
    buffer.joined = {const_cast<float*>(elements_of<float>(input.joined)),
                     input.x.size(1),
                     step[0],
                     step[1],
                     {step[2], step[3], step[4]}};
  }
  if (input.norm.defined()) {
    const Shape& step = input.norm.strides();
    buffer.norm = {.centres = elements_of<float>(input.norm),
                   .term_step = step[1],
                   .sample_step = step[0],
                   .slope = static_cast<float>(input.slope)};
  }
  return buffer;
}

bool is_deferred(const ConvInput& input) { return input.joined.defined() || input.norm.defined(); }

/// Whether a pass on `other` and a float32 input can do the work around the convolution as it goes.
bool can_fuse(const ConvGeometry& geometry, Pass pass, const Tensor& other, bool is_winograd_on) {
  return other.dtype() == DType::Float32 && ResolvedConv::of(geometry).data_axes[1] == 1 &&
         packs_voxels(geometry, pass, is_winograd_on);
}

}  // namespace

Tensor conv_output(const ConvGeometry& geometry, const ConvInput& given, const Tensor& weight, const Tensor& bias,
                   const Shortcuts& shortcuts) {
  Tensor y = empty_volume(geometry, geometry.output_shape(), product_dtype(given.x.dtype(), weight.dtype()), true, 1);
  const Tensor& residual = shortcuts.residual;
  const auto convolve = [&](const Options& options, Prediction prediction) {
    const bool fuses = (is_deferred(given) || residual.defined()) && y.dtype() == DType::Float32 &&
                       can_fuse(geometry, Pass::Output, weight, prediction.is_winograd_on);
    const ConvInput x = fuses ? given : ConvInput{computed(given)};
    prediction.epilogue = shortcuts.epilogue;
    if (fuses && residual.defined() && residual.strides() == y.strides())
      prediction.residual = elements_of<float>(residual);
    conv_output(geometry, reading(x), reading(widened(weight)), reading_bias(widened(bias)), writing(y), options,
                prediction);
    if (residual.defined() && prediction.residual == nullptr) add_into(y, residual);
  };
  shortcuts.keeps_weights&& weight.dtype() == DType::Float32 ? with_kept_weights(geometry, weight, convolve)
                                                             : convolve({}, {});
  return y;
}

Tensor conv_input_grad(const ConvGeometry& geometry, const Tensor& dy, const Tensor& weight, InputForm x) {
  // A planar x may be two thin volumes that `cat` has joined. Their gradients should lie as they do.
  Tensor dx = empty_volume(geometry, geometry.input_shape(), x.dtype, x.is_planar, 2);
  conv_input_grad(geometry, reading(dy), reading(widened(weight)), writing(dx));
  return dx;
}

// A stand-in must reach nothing but the hook of `cat`. Watchers and per-sample gradients, which would look at it, also
// keep a handle on each dy. An image's gradient would first pass through the hook of `unsqueeze`.
Tensor conv_input_grad_in_parts(const ConvGeometry& geometry, const Tensor& dy, const Tensor& weight, InputForm x,
                                std::int64_t first_joined) {
  const bool is_winograd_on = is_winograd_enabled();
  Shape shape = geometry.input_shape();
  if (!TensorImpl::is_sole_owner(dy) || shape[2] == 1 || dy.dtype() != DType::Float32 ||
      !can_fuse(geometry, Pass::InputGrad, weight, is_winograd_on)) {
    return conv_input_grad(geometry, dy, weight, x);
  }
  const auto part = [&](std::int64_t channels) {
    shape[1] = channels;
    return empty_volume(geometry, shape, x.dtype, x.is_planar, 1);
  };
  const ConvInput dx = {part(first_joined), part(geometry.in_channels() - first_joined)};
  conv_input_grad(geometry, reading(dy), reading(weight), reading(dx), is_winograd_on);
  return stand_in_for(dx);
}

Tensor conv_weight_grad(const ConvGeometry& geometry, const Tensor& dy, const ConvInput& x) {
  Tensor dweight = empty(geometry.weight_shape(), is_half(dy.dtype()) ? DType::Float32 : dy.dtype());
  const bool is_winograd_on = is_winograd_enabled();
  if (is_deferred(x) && can_fuse(geometry, Pass::WeightGrad, dy, is_winograd_on)) {
    conv_weight_grad(geometry, reading(dy), reading(x), writing(dweight), is_winograd_on);
  } else {
    conv_weight_grad(geometry, reading(dy), reading(computed(x)), writing(dweight));
  }
  return dweight;
}

Tensor bias_grad(const ConvGeometry& geometry, const Tensor& dy) {
  Tensor dbias = empty({geometry.out_channels()}, dy.dtype());
  bias_grad(geometry, reading(dy), writing(dbias));
  return dbias;
}

}  // namespace voxgrad::kernels
