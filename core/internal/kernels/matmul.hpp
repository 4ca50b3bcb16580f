// Products of stacks of matrices: a (B, M, K) times b (B, K, N) is y (B, M, N). Any strides.
#pragma once
#include <voxgrad/tensor.hpp>

namespace voxgrad::kernels {

/// a b + bias. `bias` is (N), or undefined.
Tensor matmul_output(const Tensor& a, const Tensor& b, const Tensor& bias);
/// da = dy b^T
Tensor matmul_left_grad(const Tensor& dy, const Tensor& b);
/// db = a^T dy, laid out in `b_order`.
Tensor matmul_right_grad(const Tensor& dy, const Tensor& a, const Shape& b_order);

}  // namespace voxgrad::kernels
