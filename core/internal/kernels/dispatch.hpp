// From a run-time dtype to a C++ type:  with_float_type(x.dtype(), [&]<class T>() { ... });
#pragma once
#include <cassert>
#include <cstdint>
#include <voxgrad/dtype.hpp>

namespace voxgrad::kernels {

/// The type that a float dtype is computed in, which for the half types is `float`.
template <class Body>
decltype(auto) with_float_type(DType dtype, const Body& body) {
  assert(is_floating_point(dtype));
  if (dtype == DType::Float64) return body.template operator()<double>();
  return body.template operator()<float>();
}

/// The type that the elements are stored as.
template <class Body>
decltype(auto) with_any_type(DType dtype, const Body& body) {
  switch (dtype) {
    case DType::Int32: return body.template operator()<std::int32_t>();
    case DType::Bool: return body.template operator()<bool>();
    case DType::UInt8: return body.template operator()<std::uint8_t>();
    case DType::UInt16: return body.template operator()<std::uint16_t>();
    case DType::Int16: return body.template operator()<std::int16_t>();
    case DType::Float16: return body.template operator()<Float16>();
    case DType::BFloat16: return body.template operator()<BFloat16>();
    case DType::Float32:
    case DType::Float64: break;
  }
  return with_float_type(dtype, body);
}

}  // namespace voxgrad::kernels
