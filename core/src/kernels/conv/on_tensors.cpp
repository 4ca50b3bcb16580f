#include <algorithm>
#include <voxgrad/kernels.hpp>

#include "kernels/conv.hpp"
#include "kernels/conv/problem/resolved.hpp"
#include "kernels/dispatch.hpp"
#include "layout.hpp"

namespace voxgrad::kernels {
namespace {

Strides strides_of(const Tensor& tensor) {
  Strides strides = {};
  std::ranges::copy(tensor.strides(), strides.begin());
  return strides;
}

ConstBuffer reading(const Tensor& tensor) {
  return with_float_type(tensor.dtype(),
                         [&]<class T>() { return ConstBuffer(tensor.strided_data<T>(), strides_of(tensor)); });
}

Buffer writing(Tensor tensor) {
  return with_float_type(tensor.dtype(),
                         [&]<class T>() { return Buffer(tensor.strided_data<T>(), strides_of(tensor)); });
}

Tensor empty_volume(const ConvGeometry& geometry, const Shape& shape, DType dtype) {
  const auto [n, c, d, h, w] = ResolvedConv::of(geometry).data_axes;
  return empty_in_order(shape, {n, d, h, w, c}, dtype);
}

}  // namespace

Tensor conv_output(const ConvGeometry& geometry, const Tensor& x, const Tensor& weight, const Tensor& bias) {
  Tensor y = empty_volume(geometry, geometry.output_shape(), x.dtype());
  const ConstBuffer flat_bias =
      bias.defined() ? reading(bias.detach().reshape({-1})) : ConstBuffer();  // a view, never a copy
  conv_output(geometry, reading(x), reading(weight), flat_bias, writing(y));
  return y;
}

Tensor conv_input_grad(const ConvGeometry& geometry, const Tensor& dy, const Tensor& weight) {
  Tensor dx = empty_volume(geometry, geometry.input_shape(), dy.dtype());
  conv_input_grad(geometry, reading(dy), reading(weight), writing(dx));
  return dx;
}

Tensor conv_weight_grad(const ConvGeometry& geometry, const Tensor& dy, const Tensor& x) {
  Tensor dweight = empty(geometry.weight_shape(), dy.dtype());
  conv_weight_grad(geometry, reading(dy), reading(x), writing(dweight));
  return dweight;
}

Tensor bias_grad(const ConvGeometry& geometry, const Tensor& dy) {
  Tensor dbias = empty({geometry.out_channels()}, dy.dtype());
  bias_grad(geometry, reading(dy), writing(dbias));
  return dbias;
}

}  // namespace voxgrad::kernels
