// The passes on tensors: each allocates its result, and calls <voxgrad/kernels.hpp>.
#include "kernels/conv.hpp"
#include "kernels/conv/kept_weights.hpp"
#include "kernels/conv/passes.hpp"
#include "kernels/conv/tensor_buffers.hpp"
#include "kernels/half_tensors.hpp"
#include "precision.hpp"

namespace voxgrad::kernels {

Tensor conv_output(const ConvGeometry& geometry, const Tensor& x, const Tensor& weight, const Tensor& bias,
                   bool keeps_weights) {
  Tensor y = empty_volume(geometry, geometry.output_shape(), product_dtype(x.dtype(), weight.dtype()),
                          geometry.out_channels());
  with_kept_weights(geometry, weight, keeps_weights, [&](const Options& options, const Prediction& prediction) {
    conv_output(geometry, {reading(x)}, reading(widened(weight)), reading_bias(widened(bias)), writing(y), options,
                prediction);
  });
  return y;
}

Tensor conv_input_grad(const ConvGeometry& geometry, const Tensor& dy, const Tensor& weight, InputForm x) {
  // A planar x may be two thin volumes that `cat` has joined. Their gradients should lie as they do.
  const std::int64_t channels = geometry.in_channels();
  const bool has_thin_halves = x.is_planar && suits_planar(channels / 2, geometry.input_shape().back());
  Tensor dx = empty_volume(geometry, geometry.input_shape(), x.dtype, has_thin_halves ? channels / 2 : channels);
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
