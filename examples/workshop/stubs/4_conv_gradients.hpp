// Step 4: the two gradients of a convolution, and the operation that puts it on the tape.
#pragma once
#include "3_conv.hpp"

/// dx, the gradient of the input, from dy, the gradient of the output.
inline Tensor conv_input_grad(const Tensor& dy, const Tensor& w, const Shape& x_shape, ConvSettings settings) {
  todo("conv_input_grad");
}

/// dw, the gradient of the weight.
inline Tensor conv_weight_grad(const Tensor& dy, const Tensor& x, const Shape& w_shape, ConvSettings settings) {
  todo("conv_weight_grad");
}

/// The convolution as an operation on the tape. Step 2's `accumulate` will be useful.
inline Variable conv(Tape& tape, const Variable& x, const Variable& w, ConvSettings settings) { todo("conv"); }

/// Adds bias(c) to every voxel of channel c. x has the shape (C, D, H, W), and the bias (C).
inline Variable add_bias(Tape& tape, const Variable& x, const Variable& bias) { todo("add_bias"); }
