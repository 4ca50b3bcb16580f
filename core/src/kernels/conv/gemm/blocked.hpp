#pragma once
#include <cstdint>

#include "kernels/conv/gemm/block_epilogue.hpp"
#include "kernels/conv/gemm/channel_blocks.hpp"
#include "kernels/conv/gemm/packed_voxels.hpp"
#include "kernels/conv/gemm/packed_weights.hpp"
#include "kernels/conv/problem/grid.hpp"

namespace voxgrad::kernels {

/// What every SIMD algorithm starts from: a problem seen as a correlation, with its voxels cut into cells and its
/// channels into blocks.
struct BlockedProblem {
  BlockedProblem(const Problem<float>& of, const ChannelBlocks& channel_blocks, Workspace& workspace)
      : problem(of),
        blocks(channel_blocks),
        correlation(of, blocks.from_y()),
        grid(correlation),
        packer(correlation, blocks, workspace) {
    blocks.list_in(workspace);
  }
  BlockedProblem(const BlockedProblem&) = delete;  // the members refer to each other

  ChannelSlice sources(const ChannelBlock& block, std::int64_t pitch) const {
    return {correlation.source, block.sources, blocks.source_order(), pitch};
  }
  ChannelSlice dests(const ChannelBlock& block) const {
    return {correlation.dest, block.dests, blocks.dest_order(), block.width};
  }

  const Problem<float>& problem;
  ChannelBlocks blocks;
  Correlation<float> correlation;
  Grid grid;
  WeightPacker packer;
};

}  // namespace voxgrad::kernels
