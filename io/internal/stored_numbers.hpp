// What the readers and writers of all formats share, whichever library parses their headers.
#pragma once
#include <cmath>
#include <limits>
#include <string_view>
#include <voxgrad/tensor.hpp>

#include "fail.hpp"

namespace voxgrad {

/// Deflate encodes at most 258 bytes in two bits, so no stream holds more than this many times its own size.
inline constexpr std::int64_t best_deflate_ratio = 1032;

/// The bytes of a contiguous tensor.
std::string_view bytes_of(const Tensor& tensor);

/// A number of a file as an element of a tensor. If it is none, `refuse(problem)` is called, and must throw.
template <class T>
T narrow(double value, const auto& refuse) {
  if constexpr (std::is_integral_v<T>) {
    // Labels that were saved as floats, or as scaled bytes, come back a little off. Interpolated ones are further off.
    const double whole = std::rint(value);
    if (!(std::abs(value - whole) <= 0.1)) refuse(fmt::format("expected whole numbers, got {:.7g}", value));
    if (whole < std::numeric_limits<T>::min() || whole > std::numeric_limits<T>::max()) {
      refuse(fmt::format("expected values that fit the range of {}, got {}", to_string(dtype_of<T>()), whole));
    }
    return static_cast<T>(whole);
  } else {
    return T(static_cast<std::conditional_t<std::is_same_v<T, double>, double, float>>(value));
  }
}

}  // namespace voxgrad
