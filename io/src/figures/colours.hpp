#pragma once
#include <cstdint>
#include <span>
#include <string_view>
#include <voxgrad/figure.hpp>

namespace voxgrad::figures {

/// Each from 0 to 255.
struct Colour {
  double red = 0;
  double green = 0;
  double blue = 0;
};

inline constexpr Colour paper = {255, 255, 255};
inline constexpr Colour ink = {34, 34, 34};
inline constexpr Colour faint = {226, 226, 226};

/// `from` at a share of 0, `to` at 1.
Colour mix(Colour from, Colour to, double share);
/// Ink or paper, whichever reads better on `ground`.
Colour legible_on(Colour ground);

/// The colour of the n-th class or line, from 0. The first `distinct_colours` all differ.
Colour class_colour(std::int64_t n);
Colour line_colour(std::int64_t n);
inline constexpr std::int64_t distinct_colours = 21;

/// Turns numbers into colours.
struct ColourScale {
  double low;
  double high;
  std::span<const Colour> stops;  ///< evenly spaced from `low` to `high`

  /// Black to white, for scans. Without limits, a few outlying voxels do not set the range.
  static ColourScale for_scan(std::span<const double> values, const Limits& limits);
  /// Blue through white to red if the range holds both signs, and otherwise dark to light.
  static ColourScale for_numbers(std::span<const double> values, const Limits& limits);
  /// Red to yellow, from 0 to `hottest`. No grey is among them, so they stand out on a scan.
  static ColourScale for_heat(double hottest);

  /// 0 at `low` and below, 1 at `high` and above.
  double share(double value) const;
  Colour operator()(double value) const;
};

/// The least and the greatest finite value, or 0 and 0.
std::array<double, 2> finite_range(std::span<const double> values);

/// Throws unless the limits are absent, or finite and rising.
void check_limits(std::string_view op, std::string_view role, const Limits& limits);

}  // namespace voxgrad::figures
