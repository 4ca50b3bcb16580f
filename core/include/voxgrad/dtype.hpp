#pragma once
#include <cstdint>
#include <iosfwd>
#include <string>
#include <type_traits>
#include <voxgrad/half.hpp>

namespace voxgrad {

/// The type of a tensor's elements. UInt8, UInt16 and Int16 are for scans and masks. Float16 and BFloat16 halve the
/// memory of a network: ops compute in float32, and round their results.
enum class DType { Float32, Float64, Int32, Bool, UInt8, UInt16, Int16, Float16, BFloat16 };

/// "float32", "int32", ...
std::string to_string(DType dtype);
std::ostream& operator<<(std::ostream& out, DType dtype);

/// Bytes in one element.
std::int64_t size_of(DType dtype);

constexpr bool is_half(DType dtype) { return dtype == DType::Float16 || dtype == DType::BFloat16; }

/// Whether tensors of this dtype can have gradients.
constexpr bool is_floating_point(DType dtype) {
  return dtype == DType::Float32 || dtype == DType::Float64 || is_half(dtype);
}

/// The dtype whose elements are a `T`.
template <class T>
constexpr DType dtype_of() {
  using Plain = std::remove_cv_t<T>;
  if constexpr (std::is_same_v<Plain, float>) {
    return DType::Float32;
  } else if constexpr (std::is_same_v<Plain, double>) {
    return DType::Float64;
  } else if constexpr (std::is_same_v<Plain, Float16>) {
    return DType::Float16;
  } else if constexpr (std::is_same_v<Plain, BFloat16>) {
    return DType::BFloat16;
  } else if constexpr (std::is_same_v<Plain, std::int32_t>) {
    return DType::Int32;
  } else if constexpr (std::is_same_v<Plain, bool>) {
    return DType::Bool;
  } else if constexpr (std::is_same_v<Plain, std::uint8_t>) {
    return DType::UInt8;
  } else if constexpr (std::is_same_v<Plain, std::uint16_t>) {
    return DType::UInt16;
  } else {
    static_assert(std::is_same_v<Plain, std::int16_t>,
                  "elements are float, double, Float16, BFloat16, int32, bool, uint8, uint16, int16");
    return DType::Int16;
  }
}

}  // namespace voxgrad
