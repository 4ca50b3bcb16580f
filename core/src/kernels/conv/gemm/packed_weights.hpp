// Weights as the microkernel reads them. For each block, one after another:
//
//   [tap][row][width]      a row for each source channel; the width is its targets, rounded up to whole vectors
//
// So a block's weights are one matrix B, and a weight gradient is a matrix C of the same form.
#pragma once
#include <array>
#include <cstdint>

#include "kernels/conv/gemm/block_sizes.hpp"
#include "kernels/conv/gemm/microkernel.hpp"
#include "kernels/conv/gemm/packed_voxels.hpp"
#include "kernels/conv/problem/correlation.hpp"
#include "kernels/conv/problem/workspace.hpp"

namespace voxgrad::kernels {

class Packing {
 public:
  /// Taps are packed along W first, unless `place_tap` says otherwise.
  Packing(const Sweep<float>& sweep, Workspace& workspace);

  void place_tap(std::int64_t place, Int3 tap) { tap_offsets_[place] = dot(tap, sweep_.weight.step); }

  std::int64_t taps() const { return sweep_.weight.size.product(); }
  /// Floats in all the blocks' weights.
  std::int64_t floats() const { return taps() * sweep_.wiring.floats_per_tap; }
  std::int64_t whole_vectors(std::int64_t channels) const { return round_up(channels, lanes_); }
  std::int64_t width(const Block& block) const { return whole_vectors(block.targets.count); }

  Channels sources(const Block& block, std::int64_t pitch) const {
    return {sweep_.source, block.sources, sweep_.wiring.source_order, pitch};
  }
  Channels targets(const Block& block) const {
    return {sweep_.target, block.targets, sweep_.wiring.target_order, width(block)};
  }

  /// The block's targets' biases, in `room`; null if the job has none.
  const float* bias(const Block& block, std::array<float, widest_block>& room) const;

  /// Packs all the blocks.
  void pack(float* packed) const;

  /// Adds up `parts` packed gradients, which lie one after another, in order, and stores the sum as the job's result.
  void finish_gradient(float* partial_sums, std::int64_t parts) const;

  /// Calls `body(block, row, worker)` for every row of every block, on the job's threads.
  template <class Body>
  void for_each_row(const Body& body) const {
    const Wiring& wiring = sweep_.wiring;
    const std::int64_t rows = wiring.depthwise ? 1 : wiring.most_sources;
    const int threads = floats() >= elements_per_task / 4 ? sweep_.job.threads : 1;
    parallel_for(std::ssize(wiring.blocks) * rows, threads, [&](std::int64_t task, int worker) {
      const Block& block = wiring.blocks[task / rows];
      if (task % rows < block.rows) body(block, task % rows, worker);
    });
  }

 private:
  template <class Body>
  void for_each_tap(const Block& block, std::int64_t row, float* packed, std::int64_t tap_step, const Body& body) const;

  const Sweep<float>& sweep_;
  std::int64_t lanes_ = vector_lanes();
  std::int64_t* tap_offsets_;  // in the weight tensor, for each place
};

}  // namespace voxgrad::kernels
