#pragma once
#include <cstdint>
#include <string>
#include <vector>

namespace voxgrad::figures {

struct Tick {
  double value;
  std::string label;
};

/// Up to about `most` round numbers in [low, high], at least `least_step` apart.
std::vector<Tick> round_ticks(double low, double high, std::int64_t most, double least_step = 0);
/// The same for a logarithmic axis, with 0 < low.
std::vector<Tick> log_ticks(double low, double high, std::int64_t most);

/// Pixels for the longest label.
std::int64_t widest_label(const std::vector<Tick>& ticks);

/// A number with at most `digits` digits that count, and a typeset minus.
std::string number_label(double value, int digits);

}  // namespace voxgrad::figures
