// A volume as the writers of all the formats take it.
#pragma once
#include <span>
#include <voxgrad/volume.hpp>

#include "kernels/dispatch.hpp"

namespace voxgrad::itk_bridge {

/// From (C, D, H, W) to contiguous (D, H, W, C), in a dtype that files have.
inline Tensor interleave(const Tensor& volume) {
  const DType own = volume.dtype();
  const DType stored = own == DType::Bool ? DType::UInt8 : is_half(own) ? DType::Float32 : own;
  return volume.detach().permute({1, 2, 3, 0}).to(stored).contiguous();
}

/// The bytes of a contiguous tensor.
inline std::span<const char> bytes_in(const Tensor& tensor) {
  return kernels::with_any_type(tensor.dtype(), [&]<class T>() {
    return std::span(reinterpret_cast<const char*>(tensor.data<const T>()), tensor.numel() * sizeof(T));
  });
}

}  // namespace voxgrad::itk_bridge
