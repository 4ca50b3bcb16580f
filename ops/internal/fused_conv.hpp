#pragma once
#include <voxgrad/conv_options.hpp>
#include <voxgrad/tensor.hpp>

#include "kernels/epilogue.hpp"

namespace voxgrad {

/// `conv3d` or `conv_transpose3d` and then `epilogue`, in one pass over the output. It is for prediction, and has no
/// gradient. The tensors are float32.
Tensor fused_conv(bool transposed, const Tensor& x, const Tensor& weight, const Tensor& bias,
                  const ConvOptions& options, const kernels::Epilogue& epilogue);

}  // namespace voxgrad
