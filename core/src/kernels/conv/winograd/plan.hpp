// How Winograd's algorithm cuts a problem up. The cells are grouped into tiles, which are what a scheme transforms. A
// plane is a layer of tiles, one tile deep, in any sample and subgrid. A task takes a tile block, which is the same
// rectangle of tiles from a few planes, and a channel block.
#pragma once
#include <array>
#include <cstdint>
#include <optional>

#include "kernels/conv/gemm/channel_blocks.hpp"
#include "kernels/conv/problem/grid.hpp"
#include "kernels/conv/winograd/schemes.hpp"
#include "kernels/conv/winograd/transforms.hpp"

namespace voxgrad::kernels {

/// For D, H and W, a place in the list `schemes`.
using SchemeChoice = std::array<int, 3>;

struct WinogradPlan {
  SchemeChoice schemes = {};
  Int3 cells = {};   ///< in a tile
  Int3 points = {};  ///< what a tile is transformed to
  Int3 tiles = {};   ///< in a subgrid

  Partition3 cut = {};            ///< of the planes, and of the tiles along H and W, into tile blocks
  std::int64_t partial_sums = 1;  ///< in a weight gradient, each of which covers some of the tile blocks
  BlockLimits limits = {};        ///< how far the channel blocks are narrowed

  /// Whether the transformed weights, or their gradient, outlive a tile block. They are up to twelve times the size of
  /// the weights, so a wide layer on a small volume does better with a few large tile blocks that transform as they go.
  bool stores_points = true;

  /// The estimate by which the schemes were chosen, in cycles of one core. It does not depend on the thread count.
  double cycles = 0;
};

/// The plan's functions for D, H and W.
inline Transforms transforms_of(const WinogradPlan& plan, Transform kind, std::int64_t lanes) {
  const auto along = [&](int axis) { return transform_function(plan.schemes[axis], kind, lanes); };
  return {{along(0), along(1), along(2)}, takes_norm(schemes[plan.schemes[0]].axis, kind, lanes)};
}

/// The plan with the lowest estimate. There is none if some axis has no scheme, or if the layer is depthwise.
/// With `forced`, only those schemes are considered.
std::optional<WinogradPlan> plan_winograd(const Problem<float>& problem,
                                          const std::optional<SchemeChoice>& forced = {});

/// The problem that the plan is about. An image, which is a volume one voxel deep, is turned so that its rows lie along
/// D. Its trivial axis is then the middle one, whose transform can be skipped. Any other problem stays as it is.
Problem<float> turned_for_winograd(const Problem<float>& problem);

/// How many channel blocks a task takes, one after another. Reordered channels lie all over a voxel, so the first of
/// several blocks brings the voxels into this core's cache for the others.
std::int64_t blocks_per_task(const ChannelBlocks& blocks);

}  // namespace voxgrad::kernels
