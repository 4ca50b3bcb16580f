// One number at a time. kernels/simd/half.cpp does the same for rows, in vectors.
#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <voxgrad/half.hpp>

namespace voxgrad {

Float16::Float16(float value) {
  const float size = std::abs(value);
  int magnitude = std::isnan(value) ? 0x7e00 : 0x7c00;
  if (size < 65520) {  // from there up, it rounds to infinity
    // Count in units of the last place. If that rounds up to the next power of two, it carries into the exponent.
    const int exponent = std::ilogb(std::max(size, 0x1p-14F));
    magnitude = (exponent + 14) * 1024 + static_cast<int>(std::nearbyint(std::ldexp(size, 10 - exponent)));
  }
  bits = static_cast<std::uint16_t>(magnitude | (std::signbit(value) ? 0x8000 : 0));
}

Float16::operator float() const {
  using Limits = std::numeric_limits<float>;
  const int exponent = bits >> 10 & 31;
  const auto fraction = static_cast<float>(bits & 1023);
  float size = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? Limits::infinity() : Limits::quiet_NaN();
  return bits >> 15 != 0 ? -size : size;
}

// Adding just under a half of the last kept bit, and one more if that bit is set, rounds a tie to even.
BFloat16::BFloat16(float value) {
  const auto wide = std::bit_cast<std::uint32_t>(value);
  bits = static_cast<std::uint16_t>(std::isnan(value) ? 0x7fc0 : (wide + 0x7fff + (wide >> 16 & 1)) >> 16);
}

BFloat16::operator float() const { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

}  // namespace voxgrad
