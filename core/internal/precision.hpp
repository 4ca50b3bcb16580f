// Which float type an op computes in, and which it gives.
#pragma once
#include <voxgrad/autocast.hpp>
#include <voxgrad/dtype.hpp>

namespace voxgrad {

/// The float type that elements of `dtype` are computed in. It holds each of them exactly.
constexpr DType working_dtype(DType dtype) {
  return dtype == DType::Float64 || dtype == DType::Int32 ? DType::Float64 : DType::Float32;
}

/// The dtype of a sum of floats, or of a statistic that is made from one. A float16 could hold neither the sum of a
/// volume, nor a small mean.
constexpr DType summed_dtype(DType dtype) { return dtype == DType::Float16 ? DType::Float32 : dtype; }

/// The smallest float type that holds the values of two others.
constexpr DType promoted(DType a, DType b) {
  return a == b ? a : a == DType::Float64 || b == DType::Float64 ? DType::Float64 : DType::Float32;
}

/// The dtype of a convolution or a matrix product of operands with these dtypes.
inline DType product_dtype(DType a, DType b) {
  return promoted(a, b) == DType::Float64 ? DType::Float64 : Autocast::current().value_or(promoted(a, b));
}

}  // namespace voxgrad
