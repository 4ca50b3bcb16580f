// Arithmetic, element by element. Shapes broadcast as in NumPy and PyTorch.
//
// Whole numbers and bools take the dtype of the floats they meet, and among themselves give int32.
// Two float dtypes give the smallest that holds both, except that a tensor without axes gives way to one with axes.
#pragma once
#include <cstdint>
#include <voxgrad/arguments.hpp>

namespace voxgrad {

Tensor operator+(const TensorOrScalar& a, const TensorOrScalar& b);
Tensor operator-(const TensorOrScalar& a, const TensorOrScalar& b);
Tensor operator*(const TensorOrScalar& a, const TensorOrScalar& b);
/// True division: whole numbers give float32.
Tensor operator/(const TensorOrScalar& a, const TensorOrScalar& b);
Tensor operator-(const Tensor& x);

/// The larger of each pair; NaN if either is. A tie splits the gradient evenly.
Tensor maximum(const TensorOrScalar& a, const TensorOrScalar& b);
/// The smaller of each pair, likewise.
Tensor minimum(const TensorOrScalar& a, const TensorOrScalar& b);

/// Adds bias[c] to channel c, which lies along `axis`. The bias is (C), (1, C) or (C, 1).
Tensor add_bias(const Tensor& x, const Tensor& bias, std::int64_t axis = 1);

}  // namespace voxgrad
