// What a plan would cost, worked out from sizes alone.
#pragma once
#include <cstdint>

#include "kernels/conv/winograd/plan.hpp"

namespace voxgrad::kernels {

/// Everything about a problem that its plan depends on.
struct WinogradSizes {
  GridShape grid;
  BlockTotals blocks;
  std::int64_t blocks_per_task = 1;
  std::int64_t lanes = 1;
  std::int64_t source_lanes = 1;
  bool is_gradient = false;
  bool keeps_weights = false;
  int threads = 1;

  bool operator==(const WinogradSizes&) const = default;
};

/// The most tiles that a tile block of this plan should have, for the sake of the caches.
std::int64_t most_tiles(const WinogradSizes& sizes, const WinogradPlan& plan);

/// The cycles until the last of `threads` threads has finished.
double estimate_cycles(const WinogradSizes& sizes, const WinogradPlan& plan, int threads);

}  // namespace voxgrad::kernels
