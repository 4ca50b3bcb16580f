// The passes of conv.hpp, together with the layers around the convolution. A first reader can skip this file.
#pragma once
#include "kernels/conv.hpp"
#include "kernels/deferred.hpp"
#include "kernels/epilogue.hpp"

namespace voxgrad::kernels {

/// For when no gradient will be asked for, though training may use an epilogue that is just a leaky ReLU.
struct Shortcuts {
  bool keeps_weights = false;          ///< the packed weights are kept for later calls
  const Epilogue* epilogue = nullptr;  ///< it needs float32
  Tensor residual = {};                ///< it is added last. It is float32, and has the result's shape
};

Tensor block_output(const ConvGeometry& geometry, const ConvInput& input, const Tensor& weight, const Tensor& bias,
                    const Shortcuts& shortcuts);
Tensor block_weight_grad(const ConvGeometry& geometry, const Tensor& dy, const ConvInput& input);

/// The gradient of two joined parts, as a stand-in for one buffer each. Those fit the gaps that the backward pass
/// leaves in the pool, where one of twice the size would not. Undefined if the gradient has to be in one piece.
Tensor input_grad_in_parts(const ConvGeometry& geometry, const Tensor& dy, const Tensor& weight,
                           std::int64_t first_joined);

}  // namespace voxgrad::kernels
