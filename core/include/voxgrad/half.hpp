// The two 16-bit floats. They are for storing numbers: arithmetic is done in float, to which they convert exactly.
// Conversion from float rounds to the nearest value, and from a tie to the one whose last bit is 0.
#pragma once
#include <cstdint>

namespace voxgrad {

/// IEEE 754's half precision: 5 bits of exponent and 10 of fraction. The largest value is 65504.
struct Float16 {
  Float16() = default;
  explicit Float16(float value);
  operator float() const;

  std::uint16_t bits;
};

/// The upper half of a float32: the same range, with 7 bits of fraction.
struct BFloat16 {
  BFloat16() = default;
  explicit BFloat16(float value);
  operator float() const;

  std::uint16_t bits;
};

}  // namespace voxgrad
