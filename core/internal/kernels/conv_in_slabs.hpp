// The passes of conv.hpp for operands of any float dtypes. The fast algorithms work on float32, so half-precision
// volumes are converted a slab at a time, which keeps the float32 copies small.
#pragma once
#include <voxgrad/conv_geometry.hpp>
#include <voxgrad/tensor.hpp>

namespace voxgrad::kernels {

/// `options` are those that the geometry was made from. `dtype` is the result's. `predicts` is for `conv_predict`.
Tensor conv_output(const ConvGeometry& geometry, const ConvOptions& options, DType dtype, const Tensor& x,
                   const Tensor& weight, const Tensor& bias, bool predicts);
Tensor conv_input_grad(const ConvGeometry& geometry, const ConvOptions& options, DType dtype, const Tensor& dy,
                       const Tensor& weight);
/// Half-precision operands give float32.
Tensor conv_weight_grad(const ConvGeometry& geometry, const ConvOptions& options, const Tensor& dy, const Tensor& x);

}  // namespace voxgrad::kernels
