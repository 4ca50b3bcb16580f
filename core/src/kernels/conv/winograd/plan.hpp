#pragma once
#include <array>
#include <cstdint>
#include <optional>

#include "kernels/conv/gemm/block_sizes.hpp"
#include "kernels/conv/problem/problem.hpp"

namespace voxgrad::kernels {

/// How a job is cut up for Winograd's algorithm. A sheet is a layer of tiles, one tile deep, of any sample and
/// subgrid. A brick, which is one thread's work at a time, takes the same rectangle of tiles from a few sheets.
struct WinogradPlan {
  std::array<int, 3> schemes = {};  // for D, H and W
  Int3 cells;                       // in a tile
  Int3 points;                      // what a tile is transformed to
  Int3 tiles;                       // in a subgrid
  std::array<Split, 3> bricks;      // of the sheets, and of the tiles along H and W
  Split parts;                      // all bricks, as the weight gradient's partial sums group them
  /// Of the blocks. A task does a bundle, one block after another. Reordered channels lie all over a voxel, so their
  /// blocks are bundled: the first brings the voxels into this core's cache for the others.
  Split bundles;
  /// Whether the transformed weights, or their gradient, outlive a brick. They are up to eight times the weights' size,
  /// so a wide layer on a small volume does better with a few large bricks that each transform as they go.
  bool keeps_points = true;
  double cycles = 0;  // an estimate

  Int3 largest_brick() const { return {bricks[0].longest(), bricks[1].longest(), bricks[2].longest()}; }
};

/// The plan with the lowest estimate; none if some axis has no scheme, or the layer is depthwise.
std::optional<WinogradPlan> plan_winograd(const Job<float>& job);

/// The same estimate for the direct algorithm.
double direct_cycles(const Job<float>& job);

}  // namespace voxgrad::kernels
