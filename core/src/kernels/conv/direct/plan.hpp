// How the direct algorithm cuts a problem into tasks. A task is a tile of cells and a channel block.
#pragma once
#include <cstdint>

#include "kernels/conv/gemm/channel_blocks.hpp"
#include "kernels/conv/problem/grid.hpp"

namespace voxgrad::kernels {

struct DirectPlan {
  explicit DirectPlan(const Problem<float>& problem);

  ChannelBlocks blocks;
  Partition3 cut;  ///< of each subgrid's cells into tiles
  /// Of all the tiles of all subgrids. In a weight gradient, each part is one partial sum.
  Partition tiles;
};

}  // namespace voxgrad::kernels
