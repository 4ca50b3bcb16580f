// The passes of <voxgrad/kernels.hpp> on tensors that have been checked. Volumes come out channels-last, or contiguous
// if they have few channels. Half-precision operands may be mixed with float32 ones. Their weight gradient is float32.
#pragma once
#include <voxgrad/conv_geometry.hpp>
#include <voxgrad/tensor.hpp>

namespace voxgrad::kernels {

/// What the input gradient takes over from x.
struct InputForm {
  explicit InputForm(const Tensor& x) : dtype(x.dtype()), is_planar(x.strides().back() == 1) {}

  DType dtype;
  bool is_planar;  ///< its channels are not innermost
};

/// `bias` is undefined, or has one axis that is longer than 1 at most. The result has the `product_dtype`.
/// With `keeps_weights`, the packed weights are kept for later calls.
Tensor conv_output(const ConvGeometry& geometry, const Tensor& x, const Tensor& weight, const Tensor& bias,
                   bool keeps_weights);
Tensor conv_input_grad(const ConvGeometry& geometry, const Tensor& dy, const Tensor& weight, InputForm x);
Tensor conv_weight_grad(const ConvGeometry& geometry, const Tensor& dy, const Tensor& x);
/// Shaped (O).
Tensor bias_grad(const ConvGeometry& geometry, const Tensor& dy);

}  // namespace voxgrad::kernels
