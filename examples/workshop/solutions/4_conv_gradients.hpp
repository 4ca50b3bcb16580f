// Step 4: the two gradients of a convolution, and the operation that puts it on the tape.
#pragma once
#include "3_conv.hpp"

/// dx, the gradient of the input, from dy, the gradient of the output.
inline Tensor conv_input_grad(const Tensor& dy, const Tensor& w, const Shape& x_shape, ConvSettings settings) {
  Tensor dx(x_shape);
  for_each_product(x_shape, w.shape, settings,
                   [&](const Index& xi, const Index& wi, const Index& yi) { dx.at(xi) += dy.at(yi) * w.at(wi); });
  return dx;
}

/// dw, the gradient of the weight.
inline Tensor conv_weight_grad(const Tensor& dy, const Tensor& x, const Shape& w_shape, ConvSettings settings) {
  Tensor dw(w_shape);
  for_each_product(x.shape, w_shape, settings,
                   [&](const Index& xi, const Index& wi, const Index& yi) { dw.at(wi) += dy.at(yi) * x.at(xi); });
  return dw;
}

/// The convolution as an operation on the tape. Step 2's `accumulate` will be useful.
inline Variable conv(Tape& tape, const Variable& x, const Variable& w, ConvSettings settings) {
  Variable y(conv_forward(x.value, w.value, settings));
  tape.record([=] {
    accumulate(x.grad, conv_input_grad(y.grad, w.value, x.value.shape, settings));
    accumulate(w.grad, conv_weight_grad(y.grad, x.value, w.value.shape, settings));
  });
  return y;
}

/// Adds bias(c) to every voxel of channel c. x has the shape (C, D, H, W), and the bias (C).
inline Variable add_bias(Tape& tape, const Variable& x, const Variable& bias) {
  Variable y(Tensor(x.value.shape));
  for_each_index(y.value.shape, [&](const Index& i) { y.value.at(i) = x.value.at(i) + bias.value(i[0]); });
  tape.record([=] {
    accumulate(x.grad, y.grad);
    for_each_index(y.value.shape, [&](const Index& i) { bias.grad(i[0]) += y.grad.at(i); });
  });
  return y;
}
