// The passes of <voxgrad/kernels.hpp> on tensors that have been checked. Volumes come out channels-last, or
// contiguous if they have few channels.
// Half-precision operands may be mixed with float32 ones. Their weight gradient is float32.
#pragma once
#include <voxgrad/conv_geometry.hpp>
#include <voxgrad/tensor.hpp>

#include "kernels/deferred.hpp"
#include "kernels/epilogue.hpp"

namespace voxgrad::kernels {

/// For when no gradient will be asked for.
struct Shortcuts {
  bool keeps_weights = false;          ///< the packed weights are kept for later calls
  const Epilogue* epilogue = nullptr;  ///< it needs float32, and `keeps_weights`
  Tensor residual = {};                ///< it is added last. It is float32, and has the result's shape
};

/// What the input gradient takes over from x.
struct InputForm {
  explicit InputForm(const Tensor& x) : dtype(x.dtype()), is_planar(x.strides().back() == 1) {}

  DType dtype;
  bool is_planar;  ///< its channels are not innermost
};

/// `bias` is undefined, or has one axis that is longer than 1 at most. The result has the `product_dtype`.
Tensor conv_output(const ConvGeometry& geometry, const ConvInput& x, const Tensor& weight, const Tensor& bias,
                   const Shortcuts& shortcuts);
Tensor conv_input_grad(const ConvGeometry& geometry, const Tensor& dy, const Tensor& weight, InputForm x);
/// The same for an input of two joined parts, in one piece or as a stand-in for the parts' gradients. Two smaller
/// buffers fit the gaps that the backward pass leaves in the pool, and are read faster than slices of one.
Tensor conv_input_grad_in_parts(const ConvGeometry& geometry, const Tensor& dy, const Tensor& weight, InputForm x,
                                std::int64_t first_joined);
Tensor conv_weight_grad(const ConvGeometry& geometry, const Tensor& dy, const ConvInput& x);
/// Shaped (O).
Tensor bias_grad(const ConvGeometry& geometry, const Tensor& dy);

}  // namespace voxgrad::kernels
