// Step 8: the same convolution many times as fast, as one matrix product.
#pragma once
#include "3_conv.hpp"

/// Copies every window of x into a column of a matrix. The matrix has a row for each element of one output channel's
/// weights, (inputs, kernel D, kernel H, kernel W) in reading order, and a column for each output voxel, also in
/// reading order. Where a window lies in the padding, the matrix holds 0.
/// The matrix does not depend on the number of output channels, so neither should the time that this takes.
inline Tensor im2col(const Tensor& x, const Shape& w_shape, ConvSettings settings) { todo("im2col"); }

/// The matrix product of a (rows, inner) and b (inner, columns). Both are contiguous and start at offset 0, so you may
/// read them through plain pointers such as `a.storage->data()`, which is much faster than `at`.
inline Tensor matmul(const Tensor& a, const Tensor& b) { todo("matmul"); }

/// The same result as `conv_forward`, from `im2col`, `matmul` and `reshape`.
inline Tensor fast_conv_forward(const Tensor& x, const Tensor& w, ConvSettings settings) { todo("fast_conv_forward"); }
