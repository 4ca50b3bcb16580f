#include "figures/colours.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "fail.hpp"

namespace voxgrad::figures {
namespace {

// Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
constexpr Colour orange = {230, 159, 0};
constexpr Colour sky = {86, 180, 233};
constexpr Colour green = {0, 158, 115};
constexpr Colour yellow = {240, 228, 66};
constexpr Colour blue = {0, 114, 178};
constexpr Colour vermilion = {213, 94, 0};
constexpr Colour purple = {204, 121, 167};

constexpr std::array<Colour, 2> greys = {{{0, 0, 0}, paper}};
// The ramps are told by lightness or by blue against yellow and red, never by red against green.
constexpr std::array<Colour, 4> dark_to_light = {{{16, 24, 64}, {36, 96, 160}, {150, 170, 150}, {255, 240, 130}}};
constexpr std::array<Colour, 5> blue_to_red = {
    {{8, 64, 140}, {110, 170, 220}, {246, 246, 246}, {240, 150, 100}, {160, 30, 16}}};
constexpr std::array<Colour, 3> red_to_yellow = {{{160, 0, 0}, {255, 90, 0}, {255, 230, 0}}};
constexpr Colour not_a_number = {128, 128, 128};

// After seven hues come the same again, darker, and then lighter.
Colour nth(const std::array<Colour, 7>& hues, std::int64_t n) {
  const std::int64_t round = n % distinct_colours / 7;
  return mix(hues[n % 7], round == 1 ? ink : paper, round == 0 ? 0 : 0.5);
}

}  // namespace

Colour mix(Colour from, Colour to, double share) {
  return {from.red + share * (to.red - from.red), from.green + share * (to.green - from.green),
          from.blue + share * (to.blue - from.blue)};
}

Colour legible_on(Colour ground) {
  return 0.3 * ground.red + 0.59 * ground.green + 0.11 * ground.blue > 135 ? ink : paper;
}

// Classes lie on dark scans, so the light hues come first; lines lie on paper, so the dark ones do.
Colour class_colour(std::int64_t n) { return nth({orange, sky, green, yellow, purple, blue, vermilion}, n); }
Colour line_colour(std::int64_t n) { return nth({blue, vermilion, green, purple, orange, sky, ink}, n); }

ColourScale ColourScale::for_scan(std::span<const double> values, const Limits& limits) {
  if (limits) return {(*limits)[0], (*limits)[1], greys};
  std::vector<double> finite(values.begin(), values.end());
  std::erase_if(finite, [](double value) { return !std::isfinite(value); });
  if (finite.empty()) return {0, 1, greys};
  std::sort(finite.begin(), finite.end());
  const std::size_t outliers = finite.size() / 200;
  const double low = finite[outliers];
  const double high = finite[finite.size() - 1 - outliers];
  return low < high ? ColourScale{low, high, greys} : ColourScale{finite.front(), finite.back(), greys};
}

ColourScale ColourScale::for_numbers(std::span<const double> values, const Limits& limits) {
  const auto [low, high] = limits ? *limits : finite_range(values);
  if (low >= 0 || high <= 0) return {low, high, dark_to_light};
  const double reach = std::max(-low, high);  // so that white is zero
  return {-reach, reach, blue_to_red};
}

ColourScale ColourScale::for_heat(double hottest) { return {0, hottest, red_to_yellow}; }

double ColourScale::share(double value) const {
  if (value <= low) return 0;
  if (value >= high) return 1;
  const double part = (value / 2 - low / 2) / (high / 2 - low / 2);  // halved, so that no difference overflows
  return part > 0 ? part : 0;
}

Colour ColourScale::operator()(double value) const {
  if (std::isnan(value)) return not_a_number;
  const double position = share(value) * (stops.size() - 1);
  const std::size_t below = std::min<std::size_t>(position, stops.size() - 2);
  return mix(stops[below], stops[below + 1], position - below);
}

std::array<double, 2> finite_range(std::span<const double> values) {
  std::array<double, 2> range = {INFINITY, -INFINITY};
  for (const double value : values) {
    if (std::isfinite(value)) range = {std::min(range[0], value), std::max(range[1], value)};
  }
  return range[0] <= range[1] ? range : std::array<double, 2>{0, 0};
}

void check_limits(std::string_view op, std::string_view role, const Limits& limits) {
  if (!limits) return;
  const auto [low, high] = *limits;
  if (!(low < high) || !std::isfinite(high - low)) {
    fail("{}: expected {} to be finite and rising, got {} and {}", op, role, low, high);
  }
}

}  // namespace voxgrad::figures
