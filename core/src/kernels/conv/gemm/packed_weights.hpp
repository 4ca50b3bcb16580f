// The weights as the microkernel reads them. For each channel block, one after another:
//
//   [tap][row][width]      a row for each source channel, and in each row a float for each destination channel
//
// So a block's weights are one matrix B. A weight gradient is computed as a matrix C of the same form, and unpacked.
#pragma once
#include <cstdint>
#include <voxgrad/parallel.hpp>

#include "kernels/conv/gemm/channel_blocks.hpp"
#include "kernels/conv/problem/correlation.hpp"

namespace voxgrad::kernels {

/// Moves weights between the user's tensor and buffers of the packed form. It holds no weights itself.
class WeightPacker {
 public:
  /// The taps are packed along W first, unless `place_tap` says otherwise.
  WeightPacker(const Correlation<float>& correlation, const ChannelBlocks& blocks, Workspace& workspace);

  /// Makes `tap` the one at number `place` in each block.
  void place_tap(std::int64_t place, Int3 tap);

  std::int64_t taps() const { return taps_; }
  /// The floats that the weights of all blocks take.
  std::int64_t floats() const { return taps_ * blocks_.totals().floats_per_tap; }
  /// Where a block's weights start in a packed buffer.
  std::int64_t start_of(const ChannelBlock& block) const { return taps_ * block.offset; }

  /// Packs all the blocks, on the problem's threads.
  void pack(float* packed) const;
  /// Packs some rows of one block, into their places in the same buffer.
  void pack_rows(const ChannelBlock& block, ChannelRange rows, float* packed) const;

  /// Adds up `count` packed gradients that lie one after another, in order, and stores the sum as the problem's result.
  void unpack_sum(const float* partial_sums, std::int64_t count) const;

  /// Calls `body(block, rows, worker)` on the problem's threads, until all rows of all blocks are covered. The body
  /// handles about `work` floats for each packed one, which tells how many rows make a task worth starting.
  template <class Body>
  void for_each_rows(std::int64_t work, const Body& body) const {
    constexpr std::int64_t floats_per_task = 4096;
    const BlockTotals& totals = blocks_.totals();
    const std::int64_t most_rows = correlation_.problem.conv.is_depthwise() ? 1 : totals.most_sources;
    const std::int64_t rows = divide_up(floats_per_task, work * taps_ * blocks_.whole_vectors(totals.most_dests));
    const std::int64_t tasks_per_block = divide_up(most_rows, rows);
    const int threads = work * floats() > floats_per_task ? correlation_.problem.threads : 1;
    parallel_for(totals.count * tasks_per_block, threads, [&](std::int64_t task, int worker) {
      const ChannelBlock& block = blocks_[task / tasks_per_block];
      const std::int64_t first = task % tasks_per_block * rows;
      if (first < block.rows) body(block, ChannelRange{first, std::min(rows, block.rows - first)}, worker);
    });
  }

 private:
  struct Batch;
  template <class Body>
  void for_each_batch(const ChannelBlock& block, ChannelRange rows, const Body& body) const;
  template <class Body>
  void for_each_weight(const ChannelBlock& block, Batch& batch, const Body& body) const;

  const Correlation<float>& correlation_;
  const ChannelBlocks& blocks_;
  std::int64_t taps_;
  bool is_reversed_;  // whether the first tap lies last in the tensor's memory
  bool are_taps_adjacent_ = true;

  // These two list the taps as they follow each other in the tensor.
  std::int64_t* offsets_;  // from the first tap
  std::int64_t* places_;   // in a packed block
};

}  // namespace voxgrad::kernels
