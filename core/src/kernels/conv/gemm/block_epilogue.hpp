// What happens to the sums of one channel block before they count as the result: the bias, and the problem's Epilogue.
#pragma once
#include <array>
#include <cstdint>

#include "kernels/conv/gemm/channel_blocks.hpp"
#include "kernels/conv/problem/correlation.hpp"

namespace voxgrad::kernels {

/// The numbers for the block's destinations, in the block's order, and filled up to whole vectors.
struct BlockEpilogue {
  BlockEpilogue(const Correlation<float>& correlation, const ChannelBlocks& blocks, const ChannelBlock& block);
  /// For all destinations of a thin layer.
  explicit BlockEpilogue(const Correlation<float>& correlation);

  /// Whether there is a bias and nothing more. The microkernel can add that itself.
  bool is_only_bias() const { return has_bias && epilogue == nullptr; }

  /// Finishes `count` voxels of whole vectors in place. It does nothing if there is neither a bias nor an epilogue.
  void apply(float* voxels, const Int3& count, const Int3& step) const;

  /// The same for rows of adjacent voxels, all of one channel, that fill whole vectors.
  void apply_to_channel(std::int64_t channel, float* vectors, const Int3& count, const Int3& step) const;

  std::int64_t width;
  std::int64_t lanes;
  bool has_bias;
  const Epilogue* epilogue;
  std::array<float, widest_block> bias;
  std::array<float, widest_block> centre;
  std::array<float, widest_block> scale;
  std::array<float, widest_block> shift;

 private:
  void set_lane(std::int64_t i, const Correlation<float>& correlation, std::int64_t dest);
};

}  // namespace voxgrad::kernels
