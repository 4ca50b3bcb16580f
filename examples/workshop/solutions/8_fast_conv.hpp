// Step 8: the same convolution many times as fast, as one matrix product.
#pragma once
#include "3_conv.hpp"

/// Copies every window of x into a column of a matrix. The matrix has a row for each element of one output channel's
/// weights, (inputs, kernel D, kernel H, kernel W) in reading order, and a column for each output voxel, also in
/// reading order. Where a window lies in the padding, the matrix holds 0.
/// The matrix does not depend on the number of output channels, so neither should the time that this takes.
inline Tensor im2col(const Tensor& x, const Shape& w_shape, ConvSettings settings) {
  // The windows are the same for every output channel, so visit the products of a convolution that has only one.
  Shape window = w_shape;
  window[0] = 1;
  const Shape voxels = conv_shape(x.shape, window, settings);
  Tensor columns({count(window), count(voxels)});
  for_each_product(x.shape, window, settings, [&](const Index& xi, const Index& wi, const Index& yi) {
    const int row = ((wi[1] * window[2] + wi[2]) * window[3] + wi[3]) * window[4] + wi[4];
    const int column = (yi[1] * voxels[2] + yi[2]) * voxels[3] + yi[3];
    columns(row, column) = x.at(xi);
  });
  return columns;
}

/// The matrix product of a (rows, inner) and b (inner, columns). Both are contiguous and start at offset 0, so you may
/// read them through plain pointers such as `a.storage->data()`, which is much faster than `at`.
inline Tensor matmul(const Tensor& a, const Tensor& b) {
  const int rows = a.shape[0];
  const int inner = a.shape[1];
  const int columns = b.shape[1];
  Tensor c({rows, columns});
  for (int row = 0; row < rows; ++row) {
    double* sums = c.storage->data() + row * columns;
    for (int k = 0; k < inner; ++k) {
      const double factor = a(row, k);
      const double* b_row = b.storage->data() + k * columns;
      // The innermost loop walks along neighbours in memory, so the compiler can use SIMD instructions for it.
      for (int column = 0; column < columns; ++column) sums[column] += factor * b_row[column];
    }
  }
  return c;
}

/// The same result as `conv_forward`, from `im2col`, `matmul` and `reshape`.
inline Tensor fast_conv_forward(const Tensor& x, const Tensor& w, ConvSettings settings) {
  const Tensor columns = im2col(x, w.shape, settings);
  const Tensor weights = w.reshape({w.shape[0], columns.shape[0]});
  return matmul(weights, columns).reshape(conv_shape(x.shape, w.shape, settings));
}
