#pragma once
#include <voxgrad/tensor.hpp>

namespace voxgrad::kernels {

/// Stacks of matrices, with any strides: a (B, M, K) times b (B, K, N), plus `bias` (N) if it is defined.
/// The result (B, M, N) is contiguous. Half-precision operands give float32.
Tensor matmul(const Tensor& a, const Tensor& b, const Tensor& bias = {});

}  // namespace voxgrad::kernels
