// Step 3: a 3-D convolution. To keep the loops few there is no batch axis, so the shapes are:
//
//   x, the input:    (inputs, D, H, W)
//   w, the weight:   (outputs, inputs, kernel D, kernel H, kernel W)
//   y, the output:   (outputs, output D, output H, output W)
#pragma once
#include "2_tape.hpp"

/// The same stride and padding serve all three axes.
struct ConvSettings {
  int stride = 1;
  int padding = 0;  ///< this many zeros lie before and after the input
};

/// The size of the output along one axis.
inline int conv_size(int input_size, int kernel_size, ConvSettings settings) { todo("conv_size"); }

/// The shape of y.
inline Shape conv_shape(const Shape& x, const Shape& w, ConvSettings settings) {
  return {w[0], conv_size(x[1], w[2], settings), conv_size(x[2], w[3], settings), conv_size(x[3], w[4], settings)};
}

/// Calls `visit(x_index, w_index, y_index)` once for each product of the convolution: the element of x at the first
/// index is multiplied by the element of w at the second, and added to the element of y at the third. A product whose
/// input lies in the padding is zero, and is left out.
template <class Visit>
void for_each_product(const Shape& x_shape, const Shape& w_shape, ConvSettings settings, const Visit& visit) {
  todo("for_each_product");
}

/// The convolution of x with w. Let `for_each_product` do the looping.
inline Tensor conv_forward(const Tensor& x, const Tensor& w, ConvSettings settings) { todo("conv_forward"); }
