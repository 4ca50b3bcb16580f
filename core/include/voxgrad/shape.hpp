#pragma once
#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

namespace voxgrad {

/// One size for each axis: (N, C, D, H, W) for volumes. Strides and lists of axes have this type too.
using Shape = std::vector<std::int64_t>;

/// "(2, 1, 32, 32, 32)"
std::string to_string(const Shape& shape);

/// A number for each of depth, height and width. One number stands for all three.
struct Int3 {
  std::int64_t d = 0;
  std::int64_t h = 0;
  std::int64_t w = 0;

  constexpr Int3() = default;
  constexpr Int3(std::int64_t all) : d(all), h(all), w(all) {}
  constexpr Int3(std::int64_t depth, std::int64_t height, std::int64_t width) : d(depth), h(height), w(width) {}

  /// Axis 0 is depth, 1 height, 2 width.
  constexpr std::int64_t& operator[](std::int64_t axis) { return axis == 0 ? d : axis == 1 ? h : w; }
  constexpr std::int64_t operator[](std::int64_t axis) const { return axis == 0 ? d : axis == 1 ? h : w; }

  /// d * h * w
  constexpr std::int64_t product() const { return d * h * w; }

  friend constexpr bool operator==(const Int3&, const Int3&) = default;
};

/// "(1, 3, 3)"
std::string to_string(const Int3& value);
std::ostream& operator<<(std::ostream& out, const Int3& value);

}  // namespace voxgrad

/// Prints a shape. A `Shape` belongs to namespace std, so only a global operator is found for it. As a template, this
/// one gives way to any that a program has for vectors.
template <std::same_as<voxgrad::Shape> Shape>
std::ostream& operator<<(std::ostream& out, const Shape& shape) {
  return out << voxgrad::to_string(shape);
}
