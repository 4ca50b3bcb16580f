#pragma once
#include <voxgrad/tensor.hpp>

namespace voxgrad {

/// The matrix product (..., M, K) x (..., K, N) -> (..., M, N). Leading axes broadcast. A vector counts as a row on
/// the left and as a column on the right, and that axis is dropped from the result.
Tensor matmul(const Tensor& a, const Tensor& b);

/// x (..., I) times the transpose of `weight` (O, I), plus `bias` (O) if it is defined.
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});

}  // namespace voxgrad
