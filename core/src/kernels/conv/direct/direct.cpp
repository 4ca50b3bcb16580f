// Direct convolution in SIMD. A task takes a tile of cells and a block of channels, and
//
//   1. packs the patch of the source that the tile reads, padding included,
//   2. multiplies it with the block's packed weights, once for each phase,
//   3. unpacks the sums into the destination.
//
// In the patch, the value that tap t of cell v reads from channel c lies at  start(v) + shift(t) + c.  That sum of two
// table entries is just how the microkernel finds the elements of A, whatever the stride, dilation or channels.
// Steps 1 and 3 are skipped where the tensor already lies as the packed buffer would. The members `problem`, `grid`,
// `blocks` and `packer` come from gemm/blocked.hpp.
#include "kernels/conv/direct/direct.hpp"

#include <algorithm>
#include <numeric>

#include "kernels/conv/direct/plan.hpp"
#include "kernels/conv/direct/pointwise.hpp"
#include "kernels/conv/direct/slabs.hpp"
#include "kernels/conv/gemm/blocked.hpp"
#include "kernels/conv/gemm/microkernel.hpp"
#include "kernels/conv/gemm/prefetcher.hpp"
#include "kernels/conv/gemm/stencil.hpp"

namespace voxgrad::kernels {
namespace {

class Direct : public BlockedProblem {
 public:
  Direct(const Problem<float>& of, const DirectPlan& plan, Workspace& workspace)
      : BlockedProblem(of, plan.blocks, workspace), plan_(plan), is_depthwise_(of.conv.is_depthwise()) {
    const BlockTotals& totals = blocks.totals();
    const Int3 tile = plan.cut.largest();
    const std::int64_t reads = packer.taps() * (is_depthwise_ ? 1 : totals.most_sources);
    const std::int64_t pitch = round_up(totals.most_sources, line_floats) + line_floats;
    const std::int64_t width = blocks.whole_vectors(totals.most_dests);
    taps_ = workspace.take<GridTap>(packer.taps());
    weights_ = of.pass == Pass::WeightGrad ? workspace.take<float>(plan.tiles.parts * packer.floats())
                                           : workspace.take_for_weights(packer.floats());
    patches_ = workspace.take_each<float>(grid.source_extent(tile).product() * pitch);
    dest_tiles_ = workspace.take_each<float>(grid.dest_extent(tile).product() * width);
    cell_starts_ = workspace.take_each<std::int64_t>(tile.product());
    read_offsets_ = workspace.take_each<std::int64_t>(reads);
    result_rows_ = workspace.take_each<std::int64_t>(std::max(tile.product(), reads));
    if (!workspace.is_measuring()) order_taps();
  }

  float* weights() const { return weights_; }

  /// The output or the input gradient, once the weights are packed.
  void correlate() const {
    const std::int64_t count = blocks.totals().count;
    parallel_for(plan_.tiles.total * count, problem.threads, [&](std::int64_t task, int worker) {
      const Tile tile = tile_at(task / count);
      Prefetcher prefetcher =
          prefetcher_for(tile, blocks[task % count], (task + 1) / count, blocks[(task + 1) % count]);
      correlate_tile(tile, blocks[task % count], prefetcher, worker);
    });
  }

  void weight_gradient() const {
    const std::int64_t count = blocks.totals().count;
    parallel_for(plan_.tiles.parts * count, problem.threads, [&](std::int64_t task, int worker) {
      const std::int64_t part = task / count;
      const ChannelBlock& block = blocks[task % count];
      float* const sums = weights_ + part * packer.floats() + packer.start_of(block);
      for (std::int64_t index = plan_.tiles.begin(part); index < plan_.tiles.end(part); ++index) {
        const Tile tile = tile_at(index);
        Prefetcher prefetcher = prefetcher_for(tile, block, index + 1, block);
        sum_tile(tile, block, sums, /*add=*/index > plan_.tiles.begin(part), prefetcher, worker);
      }
    });
    packer.unpack_sum(weights_, plan_.tiles.parts);
  }

 private:
  /// A tap, as the grid sees it.
  struct GridTap {
    Int3 phase;
    Int3 shift;
  };

  struct Tile {
    std::int64_t subgrid = 0;
    Int3 first;
    Int3 cells;
  };

  /// Voxels in a tensor or in a packed buffer.
  struct Strided {
    float* data;
    Int3 step;
  };

  Tile tile_at(std::int64_t index) const {
    const auto [first, cells] = plan_.cut[index % plan_.cut.pieces()];
    return {index / plan_.cut.pieces(), first, cells};
  }

  /// A prefetcher to use during the work on one tile and block, for the next.
  Prefetcher prefetcher_for(const Tile& tile, const ChannelBlock& block, std::int64_t next_index,
                            const ChannelBlock& next_block) const {
    Prefetcher prefetcher(tile.cells.product() * packer.taps() * block.rows * block.width);
    if (next_index == plan_.tiles.total) return prefetcher;
    const Tile next = tile_at(next_index);
    prefetcher.add(sources(next_block, 0), grid.source_region(next.subgrid, next.first, next.cells));
    // The stencil is over too soon to fetch both sides, so it only fetches a destination that is the larger one.
    if (!is_depthwise_ || grid.phases() != 1)
      prefetcher.add(dests(next_block), grid.dest_region(next.subgrid, next.first, next.cells));
    prefetcher.add_residual(problem, dests(block), grid.dest_region(tile.subgrid, tile.first, tile.cells));
    return prefetcher;
  }

  /// Packs the taps of each phase together, so that its weights are one matrix.
  void order_taps() {
    const std::array<GridAxis, 3>& axes = grid.axes;
    std::int64_t place = 0;
    for_each_in(grid.phases(), [&](Int3 phase) {
      for_each_in(problem.conv.kernel, [&](Int3 tap) {
        if (Int3{axes[0].phase(tap.d), axes[1].phase(tap.h), axes[2].phase(tap.w)} != phase) return;
        taps_[place] = {phase, {axes[0].shift(tap.d), axes[1].shift(tap.h), axes[2].shift(tap.w)}};
        packer.place_tap(place++, tap);
      });
    });
  }

  /// Fills a table with the offset of each cell, given the steps from cell to cell.
  static const std::int64_t* list_cells(std::int64_t* table, Int3 cells, Int3 step) {
    std::int64_t* next = table;
    for_each_in(cells, [&](Int3 cell) { *next++ = dot(cell, step); });
    return table;
  }

  std::int64_t pitch_of(const ChannelBlock& block) const {
    const std::int64_t count = block.sources.count;
    if (is_depthwise_) return line_floats;
    // The weight gradient reads one channel of many voxels. At a pitch of 2^n they would crowd into a few cache sets.
    return problem.pass == Pass::WeightGrad && count % (2 * line_floats) == 0 ? count + line_floats : count;
  }

  /// Whether a weight gradient would find the voxels so far apart in the tensor that they share a few cache sets.
  bool is_crowded(const Overlap& overlap) const {
    return problem.pass == Pass::WeightGrad && overlap.step.w % (2 * widest_block) == 0;
  }

  /// Finds or packs the patch that a tile reads, and returns it with the steps from cell to cell. It also fills the
  /// worker's `read_offsets_`: where each tap and channel lies, from the start of a cell.
  Strided patch_of(const Tile& tile, const ChannelBlock& block, int worker) const {
    const Region region = grid.source_region(tile.subgrid, tile.first, tile.cells);
    const ChannelSlice slice = sources(block, pitch_of(block));
    const Overlap overlap(slice, region);
    // The processor does not foresee the reads of a strided convolution, so those are faster through a copy.
    const bool in_place = overlap.count == region.extent && grid.axes[2].down == 1 && slice.is_ready() &&
                          !is_depthwise_ && !is_crowded(overlap);
    if (!in_place) pack(slice, region, patches_[worker]);

    const Int3 step = in_place ? overlap.step : packed_steps(region.extent, slice.pitch);
    std::int64_t* offsets = read_offsets_[worker];
    for (std::int64_t place = 0; place < packer.taps(); ++place, offsets += block.rows) {
      std::iota(offsets, offsets + block.rows, dot(taps_[place].shift, step));
    }
    return {in_place ? overlap.data : patches_[worker], times(step, grid.source_step())};
  }

  Stencil stencil_of(const Tile& tile, const ChannelBlock& block, Strided patch, Strided dest, Prefetcher& prefetcher,
                     int worker) const {
    const GridAxis& w = grid.axes[2];
    return {.source = patch.data,
            .source_step = patch.step,
            .tap_offsets = read_offsets_[worker],
            .taps = packer.taps(),
            .taps_in_row = w.down == 1 && w.up == 1 ? w.kernel : 1,
            .dest = dest.data,
            .dest_step = dest.step,
            .cells = tile.cells,
            .width = block.width,
            .prefetcher = &prefetcher};
  }

  // dest [cell][dest channel] = patch [cell][tap, source channel] * weights [tap, source channel][dest channel]
  void correlate_tile(const Tile& tile, const ChannelBlock& block, Prefetcher& prefetcher, int worker) const {
    const Strided patch = patch_of(tile, block, worker);
    const Region region = grid.dest_region(tile.subgrid, tile.first, tile.cells);
    const ChannelSlice slice = dests(block);
    const Overlap overlap(slice, region);
    const bool in_place = overlap.count == region.extent && slice.is_like_packed() && problem.overwrites();
    const Strided dest = in_place ? Strided{overlap.data, overlap.step}
                                  : Strided{dest_tiles_[worker], packed_steps(region.extent, block.width)};
    const Int3 cell_step = times(dest.step, grid.phases());
    const BlockEpilogue epilogue(correlation, blocks, block);
    const bool adds_bias = epilogue.is_only_bias() && !is_depthwise_;
    if (!is_depthwise_) {
      list_cells(cell_starts_[worker], tile.cells, patch.step);
      list_cells(result_rows_[worker], tile.cells, cell_step);
    }

    std::int64_t end = 0;
    for_each_in(grid.phases(), [&](Int3 phase) {
      const std::int64_t first = end;
      while (end < packer.taps() && taps_[end].phase == phase) ++end;
      const float* const weights = weights_ + packer.start_of(block) + first * block.rows * block.width;
      float* const sums = dest.data + dot(phase, dest.step);
      if (is_depthwise_) {
        Stencil stencil = stencil_of(tile, block, patch, {sums, cell_step}, prefetcher, worker);
        stencil.tap_offsets += first;
        stencil.taps = end - first;
        return depthwise_correlate(stencil, weights);
      }
      multiply({.a = patch.data,
                .a_rows = cell_starts_[worker],
                .a_columns = read_offsets_[worker] + first * block.rows,
                .b = weights,
                .b_step = block.width,
                .c = sums,
                .c_rows = result_rows_[worker],
                .rows = tile.cells.product(),
                .depth = (end - first) * block.rows,
                .width = block.width,
                .lanes = blocks.lanes(),
                .depth_block = blocks.depth_block(),
                .run = {tile.cells.w, patch.step.w},
                .bias = adds_bias ? epilogue.bias.data() : nullptr,
                .prefetcher = &prefetcher});
    });
    if (!adds_bias) epilogue.apply(dest.data, region.extent, dest.step);
    if (!in_place) unpack(problem, slice, region, dest.data);
    add_residual(problem, slice, region);
  }

  /// Finds or packs the tile's voxels of the destination, evenly spaced, so that they are the rows of a matrix.
  Strided dest_matrix_of(const Tile& tile, const ChannelBlock& block, int worker) const {
    const Region region = grid.dest_region(tile.subgrid, tile.first, tile.cells);
    const ChannelSlice slice = dests(block);
    const Overlap overlap(slice, region);
    const bool is_matrix = overlap.count == region.extent && is_evenly_spaced(region.extent, overlap.step);
    if (is_matrix && slice.is_like_packed() && !is_crowded(overlap))
      return {overlap.data, packed_steps(region.extent, overlap.step.w)};
    pack(slice, region, dest_tiles_[worker]);
    return {dest_tiles_[worker], packed_steps(region.extent, block.width)};
  }

  // sums [tap, source channel][dest channel] (+)= patch [tap, source channel][cell] * dest [cell][dest channel]
  void sum_tile(const Tile& tile, const ChannelBlock& block, float* sums, bool add, Prefetcher& prefetcher,
                int worker) const {
    const Strided patch = patch_of(tile, block, worker);
    const Strided dest = dest_matrix_of(tile, block, worker);
    const std::int64_t reads = packer.taps() * block.rows;
    if (is_depthwise_) {
      if (!add) std::fill_n(sums, reads * block.width, 0.0F);
      return depthwise_add_gradient(stencil_of(tile, block, patch, dest, prefetcher, worker), sums);
    }
    multiply({.a = patch.data,
              .a_rows = read_offsets_[worker],
              .a_columns = list_cells(cell_starts_[worker], tile.cells, patch.step),
              .b = dest.data,
              .b_step = dest.step.w,
              .c = sums,
              .c_rows = list_cells(result_rows_[worker], {1, 1, reads}, block.width),
              .rows = reads,
              .depth = tile.cells.product(),
              .width = block.width,
              .lanes = blocks.lanes(),
              .depth_block = blocks.depth_block(),
              .run = {block.rows, 1},
              .add = add,
              .prefetcher = &prefetcher});
  }

  const DirectPlan& plan_;
  bool is_depthwise_;
  GridTap* taps_;   // in packed order
  float* weights_;  // packed; in a weight gradient, each of its partial sums
  PerWorker<float> patches_;
  PerWorker<float> dest_tiles_;
  PerWorker<std::int64_t> cell_starts_;
  PerWorker<std::int64_t> read_offsets_;
  PerWorker<std::int64_t> result_rows_;
};

}  // namespace

void direct(const Problem<float>& problem, Workspace& workspace) {
  const DirectPlan plan(problem);
  const Direct algorithm(problem, plan, workspace);
  const Pointwise pointwise(problem, workspace);
  const PointwiseSlabs slabs(algorithm, workspace);
  if (workspace.is_measuring()) return;
  if (problem.pass == Pass::WeightGrad) return algorithm.weight_gradient();
  const bool is_in_slabs = slabs.serves();  // as a problem with a layer before it always is
  if (!is_in_slabs && pointwise.serves()) return pointwise.correlate(plan.blocks.depth_block());
  if (!workspace.has_weights()) algorithm.packer.pack(algorithm.weights());
  if (is_in_slabs) return slabs.correlate(algorithm.weights());
  algorithm.correlate();
}

}  // namespace voxgrad::kernels
