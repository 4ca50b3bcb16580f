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
inline int conv_size(int input_size, int kernel_size, ConvSettings settings) {
  return (input_size + 2 * settings.padding - kernel_size) / settings.stride + 1;
}

/// The shape of y.
inline Shape conv_shape(const Shape& x, const Shape& w, ConvSettings settings) {
  return {w[0], conv_size(x[1], w[2], settings), conv_size(x[2], w[3], settings), conv_size(x[3], w[4], settings)};
}

/// Calls `visit(x_index, w_index, y_index)` once for each product of the convolution: the element of x at the first
/// index is multiplied by the element of w at the second, and added to the element of y at the third. A product whose
/// input lies in the padding is zero, and is left out.
template <class Visit>
void for_each_product(const Shape& x_shape, const Shape& w_shape, ConvSettings settings, const Visit& visit) {
  const Shape window = {w_shape[1], w_shape[2], w_shape[3], w_shape[4]};  // an input channel and a place in the kernel
  Index x_index(4);
  Index w_index(5);
  for_each_index(conv_shape(x_shape, w_shape, settings), [&](const Index& y_index) {
    w_index[0] = y_index[0];
    for_each_index(window, [&](const Index& k) {
      x_index[0] = w_index[1] = k[0];
      for (int axis = 1; axis <= 3; ++axis) {
        w_index[axis + 1] = k[axis];
        x_index[axis] = y_index[axis] * settings.stride + k[axis] - settings.padding;
        if (x_index[axis] < 0 || x_index[axis] >= x_shape[axis]) return;  // on to the next k
      }
      visit(x_index, w_index, y_index);
    });
  });
}

/// The convolution of x with w. Let `for_each_product` do the looping.
inline Tensor conv_forward(const Tensor& x, const Tensor& w, ConvSettings settings) {
  Tensor y(conv_shape(x.shape, w.shape, settings));
  for_each_product(x.shape, w.shape, settings,
                   [&](const Index& xi, const Index& wi, const Index& yi) { y.at(yi) += x.at(xi) * w.at(wi); });
  return y;
}
