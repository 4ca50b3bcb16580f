#include "figures/ticks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "figures/text.hpp"

namespace voxgrad::figures {
namespace {

// The least of 1, 2 and 5 times a power of ten that is no less than `step`.
double round_step(double step) {
  const double power = std::pow(10, std::floor(std::log10(step)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= step * (1 - 1e-9)) return factor * power;
  }
  return 10 * power;
}

}  // namespace

std::vector<Tick> round_ticks(double low, double high, std::int64_t most, double least_step) {
  most = std::max<std::int64_t>(most, 2);
  const double step = round_step(std::max(high / most - low / most, least_step));
  if (!std::isnormal(step)) return {{low, number_label(low, 3)}};
  // Neighbours must read differently, even far from zero.
  const int digits = std::clamp(std::log10(std::max(std::abs(low), std::abs(high)) / step) + 2, 6.0, 15.0);
  const double first = std::ceil(low / step - 1e-9);
  std::vector<Tick> ticks;
  for (std::int64_t i = 0; i <= most && first + i <= high / step + 1e-9; ++i) {
    ticks.push_back({(first + i) * step, number_label((first + i) * step, digits)});
  }
  return ticks;
}

std::vector<Tick> log_ticks(double low, double high, std::int64_t most) {
  const double decades = std::log10(high) - std::log10(low);
  if (decades < 1) return round_ticks(low, high, most);
  const int stride = std::ceil(decades / std::max<std::int64_t>(most, 2));
  std::vector<Tick> ticks;
  for (int exponent = std::floor(std::log10(low)); exponent <= std::log10(high); ++exponent) {
    for (const double factor : {1, 2, 5}) {
      const double value = factor * std::pow(10, exponent);
      const bool has_room = factor == 1 ? exponent % stride == 0 : 3 * decades <= most;
      if (has_room && value >= low && value <= high) ticks.push_back({value, number_label(value, 5)});
    }
  }
  return ticks;
}

std::int64_t widest_label(const std::vector<Tick>& ticks) {
  std::int64_t width = 0;
  for (const Tick& tick : ticks) width = std::max(width, text_width(tick.label));
  return width;
}

std::string number_label(double value, int digits) {
  return fmt::format("{}{:.{}g}", value < 0 ? "\u2212" : "", std::abs(value), digits);
}

}  // namespace voxgrad::figures
