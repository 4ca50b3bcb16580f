// The passes on tensors: each allocates its result, and describes the tensors to <voxgrad/kernels.hpp> as buffers.
#include <algorithm>
#include <voxgrad/kernels.hpp>

#include "kernels/conv.hpp"
#include "kernels/conv/kept_weights.hpp"
#include "kernels/conv/passes.hpp"
#include "kernels/conv/problem/resolved.hpp"
#include "kernels/dispatch.hpp"
#include "kernels/half_tensors.hpp"
#include "layout.hpp"
#include "precision.hpp"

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

}  // namespace

Tensor conv_output(const ConvGeometry& geometry, const Tensor& x, const Tensor& weight, const Tensor& bias,
                   const Shortcuts& shortcuts) {
  Tensor y = empty_volume(geometry, geometry.output_shape(), product_dtype(x.dtype(), weight.dtype()), true, 1);
  if (!shortcuts.keeps_weights || weight.dtype() != DType::Float32) {
    conv_output(geometry, reading(x), reading(widened(weight)), reading_bias(widened(bias)), writing(y));
    return y;
  }
  with_kept_weights(geometry, weight, [&](const Options& options, Prediction prediction) {
    prediction.epilogue = shortcuts.epilogue;
    conv_output(geometry, reading(x), reading(weight), reading_bias(widened(bias)), writing(y), options, prediction);
  });
  return y;
}

Tensor conv_input_grad(const ConvGeometry& geometry, const Tensor& dy, const Tensor& weight, InputForm x) {
  // A planar x may be two thin volumes that `cat` has joined. Their gradients should lie as they do.
  Tensor dx = empty_volume(geometry, geometry.input_shape(), x.dtype, x.is_planar, 2);
  conv_input_grad(geometry, reading(dy), reading(widened(weight)), writing(dx));
  return dx;
}

Tensor conv_weight_grad(const ConvGeometry& geometry, const Tensor& dy, const Tensor& x) {
  Tensor dweight = empty(geometry.weight_shape(), is_half(dy.dtype()) ? DType::Float32 : dy.dtype());
  conv_weight_grad(geometry, reading(dy), reading(x), writing(dweight));
  return dweight;
}

Tensor bias_grad(const ConvGeometry& geometry, const Tensor& dy) {
  Tensor dbias = empty({geometry.out_channels()}, dy.dtype());
  bias_grad(geometry, reading(dy), writing(dbias));
  return dbias;
}

}  // namespace voxgrad::kernels
