// Step 5: the transposed convolution. It needs no loops of its own. Its shapes are:
//
//   x, the input:    (inputs, D, H, W)
//   w, the weight:   (inputs, outputs, kernel D, kernel H, kernel W), with the inputs first this time
//   y, the output:   (outputs, output D, output H, output W)
#pragma once
#include "4_conv_gradients.hpp"

/// The size of the output along one axis.
inline int transposed_size(int input_size, int kernel_size, ConvSettings settings) { todo("transposed_size"); }

/// The shape of y.
inline Shape transposed_shape(const Shape& x, const Shape& w, ConvSettings settings) {
  return {w[1], transposed_size(x[1], w[2], settings), transposed_size(x[2], w[3], settings),
          transposed_size(x[3], w[4], settings)};
}

/// The transposed convolution as an operation on the tape. Call each of `conv_forward`, `conv_input_grad` and
/// `conv_weight_grad` once.
inline Variable conv_transpose(Tape& tape, const Variable& x, const Variable& w, ConvSettings settings) {
  todo("conv_transpose");
}
