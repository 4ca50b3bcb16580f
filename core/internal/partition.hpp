// Cutting a range of whole numbers into pieces: tasks for threads, tiles for caches.
#pragma once
#include <algorithm>
#include <cstdint>

namespace voxgrad {

constexpr std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }
constexpr std::int64_t round_up(std::int64_t a, std::int64_t b) { return divide_up(a, b) * b; }

/// [0, total) in `parts` pieces whose lengths differ by one at most. The longer pieces come first.
struct Partition {
  std::int64_t total = 1;
  std::int64_t parts = 1;

  /// The fewest pieces that are no longer than `length`.
  static constexpr Partition at_most(std::int64_t total, std::int64_t length) {
    return {total, divide_up(total, std::max<std::int64_t>(length, 1))};
  }

  constexpr std::int64_t begin(std::int64_t part) const {
    return part * (total / parts) + std::min(part, total % parts);
  }
  constexpr std::int64_t end(std::int64_t part) const { return begin(part + 1); }
  constexpr std::int64_t length(std::int64_t part) const { return total / parts + (part < total % parts ? 1 : 0); }
  constexpr std::int64_t longest() const { return length(0); }
};

}  // namespace voxgrad
