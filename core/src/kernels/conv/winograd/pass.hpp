#pragma once
#include <algorithm>
#include <cstdint>
#include <numeric>

#include "kernels/conv/gemm/blocked.hpp"
#include "kernels/conv/gemm/lanes.hpp"
#include "kernels/conv/gemm/prefetcher.hpp"
#include "kernels/conv/winograd/tile_block.hpp"
#include "kernels/conv/winograd/volume_stages.hpp"
#include "kernels/conv/winograd/weight_stages.hpp"

namespace voxgrad::kernels {

/// Each thread's StageBuffers.
struct StageMemory {
  StageSizes sizes;
  PerWorker<float> packed, after_d, after_h, after_w;

  StageBuffers operator[](int worker) const {
    return {sizes, packed[worker], after_d[worker], after_h[worker], after_w[worker]};
  }
};

/// What the two drivers of winograd.cpp share: the buffers, and the stages that work on them.
class WinogradPass : protected BlockedProblem {
 protected:
  WinogradPass(const Problem<float>& of, const WinogradPlan& chosen, Workspace& workspace)
      : BlockedProblem(of, ChannelBlocks(of).narrowed(chosen.limits), workspace),
        plan(chosen),
        points(chosen.points.product()),
        runs(Partition::at_most(blocks.totals().count, blocks_per_task(ChannelBlocks(of)))),
        largest_matrix(blocks.totals().most_sources * blocks.whole_vectors(blocks.totals().most_dests)) {
    const bool is_gradient = of.pass == Pass::WeightGrad;
    source_transforms_ = transforms_of(plan, Transform::Input, blocks.source_lanes());
    dest_transforms_ =
        transforms_of(plan, is_gradient ? Transform::OutputTransposed : Transform::Output, blocks.lanes());
    weight_transforms =
        transforms_of(plan, is_gradient ? Transform::WeightTransposed : Transform::Weight, blocks.lanes());

    const BlockTotals& totals = blocks.totals();
    const TileBlock largest = tile_block(0);
    StageSizes source =
        StageSizes::of(largest.tiles(), grid.source_extent(largest.cells()), source_pitch(totals.most_sources));
    StageSizes dest =
        StageSizes::of(largest.tiles(), grid.dest_extent(largest.cells()), blocks.whole_vectors(totals.most_dests));
    if (!is_gradient) {  // on the way back, a result takes the place of the source that it came from
      source.packed = dest.packed = std::max(source.packed, dest.packed);
      source.after_d = dest.after_d = std::max(source.after_d, dest.after_d);
      source.after_h = dest.after_h = std::max(source.after_h, dest.after_h);
      source.after_w = dest.after_w = std::max(source.after_w, dest.after_w);
    }
    source_memory = take_stages(source, workspace);
    dest_memory = is_gradient ? take_stages(dest, workspace) : source_memory;
    // A product cannot overwrite its own source, so it takes the place of the one before, which is still in L1.
    if (!workspace.is_measuring()) source_memory.after_w.first += source.after_w;
    table_length_ = std::max(largest.tiles().product(), totals.most_sources);
    tables_ = workspace.take_each<std::int64_t>(3 * table_length_);
    prefetches = is_worth_prefetching(correlation.source, totals.most_sources) ||
                 is_worth_prefetching(correlation.dest, totals.most_dests);
  }

  TileBlock tile_block(std::int64_t index) const { return {plan, grid, index}; }

  VolumeStages source_stages(const TileBlock& tiles, const ChannelBlock& block, int worker) const {
    return {source_memory[worker],
            source_transforms_,
            sources(block, source_pitch(block.rows)),
            tiles.tiles(),
            grid.source_extent(tiles.cells()),
            times(plan.cells, grid.source_step()),
            plan.points,
            {blocks.source_lanes(), blocks.source_lanes(), strip_floats(tiles)}};
  }

  VolumeStages dest_stages(const TileBlock& tiles, const ChannelBlock& block, int worker) const {
    return {dest_memory[worker],
            dest_transforms_,
            dests(block),
            tiles.tiles(),
            grid.dest_extent(tiles.cells()),
            grid.dest_extent(plan.cells),
            plan.points,
            {blocks.lanes(), block.width, blocks.lanes()}};
  }

  /// The worker's table number `which`, set to 0, step, 2 * step, ... The matrices here are all evenly spaced.
  const std::int64_t* multiples(int worker, int which, std::int64_t step) const {
    std::int64_t* const table = tables_[worker] + which * table_length_;
    for (std::int64_t i = 0, length = table_length_; i < length; ++i) table[i] = i * step;
    return table;
  }

  /// Its table number `which`, set to where each channel of a tile lies in the strips of a source matrix.
  const std::int64_t* channels_in_strips(int worker, int which, const TileBlock& tiles, std::int64_t channels) const {
    std::int64_t* const table = tables_[worker] + which * table_length_;
    for (std::int64_t c = 0, start = 0; c < channels; c += blocks.source_lanes(), start += strip_floats(tiles)) {
      std::iota(table + c, table + std::min(c + blocks.source_lanes(), channels), start);
    }
    return table;
  }

  WeightStages weight_stages(float* buffer, std::int64_t length) const {
    return {buffer, problem.conv.kernel, plan.points, length, blocks.lanes()};
  }

  /// What is multiplied in one go.
  struct Work {
    TileBlock tiles;
    const ChannelBlock& block;
  };

  /// A prefetcher to run during one piece of work. It fetches the next one's sources, and the destinations that come
  /// next: a weight gradient reads those of the next piece, and the other passes write those of this one.
  Prefetcher prefetcher_for(const Work& now, const Work& next) const {
    Prefetcher prefetcher(points * now.tiles.tiles().product() * now.block.rows * now.block.width);
    for (std::int64_t plane = 0; plane < next.tiles.tiles().d; ++plane) {
      prefetcher.add(sources(next.block, 0), next.tiles.source_region(plane));
    }
    const auto& [tiles, block] = problem.pass == Pass::WeightGrad ? next : now;
    for (std::int64_t plane = 0; plane < tiles.tiles().d; ++plane)
      prefetcher.add(dests(block), tiles.dest_region(plane));
    return prefetcher;
  }

  const WinogradPlan& plan;
  std::int64_t points;
  Partition runs;               // of the channel blocks; a task takes one run
  std::int64_t largest_matrix;  // the floats of one point of one channel block's weights
  Transforms weight_transforms;
  StageMemory source_memory;
  StageMemory dest_memory;
  bool prefetches;

 private:
  /// Processors with AVX-512 have room in L2 for the next task's voxels. On others it only pays if a narrow block skips
  /// cache lines of the tensor, which the processor's own prefetcher does not foresee.
  static bool is_worth_prefetching(const View<float>& tensor, std::int64_t channels) {
    const bool skips_lines = channels < widest_block && tensor.step.w >= 2 * round_up(channels, line_floats);
    return Prefetcher::is_far(tensor) && (vector_lanes() == 16 || skips_lines);
  }

  std::int64_t source_pitch(std::int64_t channels) const { return round_up(channels, blocks.source_lanes()); }

  /// An odd number of vectors, so that the strips fall into different cache sets.
  std::int64_t strip_floats(const TileBlock& tiles) const {
    return (tiles.tiles().product() | 1) * blocks.source_lanes();
  }

  StageMemory take_stages(const StageSizes& sizes, Workspace& workspace) const {
    const auto take = [&](std::int64_t floats) { return workspace.take_each<float>(floats); };
    return {.sizes = sizes,
            .packed = take(sizes.packed),
            .after_d = take(plan.points.d * sizes.after_d),
            .after_h = take(plan.points.h * sizes.after_h),
            .after_w = take((plan.points.w + 1) * sizes.after_w)};
  }

  Transforms source_transforms_;
  Transforms dest_transforms_;
  std::int64_t table_length_;
  PerWorker<std::int64_t> tables_;
};

}  // namespace voxgrad::kernels
