// The kernels of copy.hpp for half-precision tensors.
#pragma once
#include <cstdint>
#include <voxgrad/tensor.hpp>

namespace voxgrad::kernels {

/// The first element of a half-precision tensor, for writing. Null for any other dtype.
std::uint16_t* half_data(const Tensor& tensor);

/// `copy`, where either tensor or both are in half precision.
void copy_half(const Tensor& destination, const Tensor& source);
/// `add_into`, where both are.
void add_half_into(const Tensor& destination, const Tensor& source);

/// A float32 copy of a half-precision tensor, or else the tensor itself.
Tensor widened(const Tensor& x);

}  // namespace voxgrad::kernels
