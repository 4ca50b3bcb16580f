// Direct convolution in SIMD. A task takes a tile of cells and a block of channels, and
//
//   1. gathers the patch of the source that the tile reads, padding included,
//   2. multiplies it with the block's packed weights, once for each phase,
//   3. scatters the tile into the target.
//
// In the patch, the value that tap t of cell v reads from channel c lies at  start(v) + shift(t) + c.  That sum of two
// table entries is just how the microkernel finds A's elements, whatever the stride, dilation or number of channels.
#include <algorithm>
#include <numeric>

#include "kernels/conv/algorithms.hpp"
#include "kernels/conv/gemm/packed_weights.hpp"
#include "kernels/conv/problem/grid.hpp"

namespace voxgrad::kernels {
namespace {

/// The cut of each subgrid into tiles: as large as the cache allows, unless that leaves too few tasks.
std::array<Split, 3> cut_into_tiles(const Grid& grid, const Wiring& wiring) {
  std::array<Split, 3> splits = {Split{grid.cells.d}, Split{grid.cells.h}, Split{grid.cells.w}};
  const bool has_halo = std::ranges::any_of(grid.axes, [](const Axis& axis) { return axis.span(1) > axis.down; });
  while (true) {
    const Int3 tile = {splits[0].longest(), splits[1].longest(), splits[2].longest()};
    const std::int64_t floats = grid.source_extent(tile).product() * wiring.most_sources +
                                grid.target_extent(tile).product() * round_up(wiring.most_targets, widest_vector);
    const std::int64_t tasks =
        grid.volumes * splits[0].parts * splits[1].parts * splits[2].parts * std::ssize(wiring.blocks);
    if (tile.product() < 2 * fewest_direct_cells || (floats <= direct_floats && tasks >= tasks_wanted)) return splits;

    // Cubes have the least halo, but long rows copy fastest. With no halo, a tile is one stretch of memory.
    const int cubic_axis = tile.w > 8 * std::max(tile.d, tile.h) ? 2 : tile.h > tile.d ? 1 : 0;
    const int outer_axis = tile.d > 1 ? 0 : tile.h > 1 ? 1 : 2;
    const int axis = has_halo ? cubic_axis : outer_axis;
    splits[axis] = Split::at_most(grid.cells[axis], tile[axis] * 3 / 4);
  }
}

class Direct {
 public:
  Direct(const Job<float>& job, Workspace& workspace)
      : job_(job), sweep_(job), wiring_(sweep_.wiring), grid_(sweep_), packing_(sweep_, workspace) {
    splits_ = cut_into_tiles(grid_, wiring_);
    tiles_ = {splits_[0].parts, splits_[1].parts, splits_[2].parts};
    parts_ = partial_sums(grid_.volumes * tiles_.product(), grid_.volumes * grid_.cells.product(), blocks());

    const Int3 tile = {splits_[0].longest(), splits_[1].longest(), splits_[2].longest()};
    const std::int64_t reads = packing_.taps() * (wiring_.depthwise ? 1 : wiring_.most_sources);
    const std::int64_t pitch = round_up(wiring_.most_sources, widest_vector) + widest_vector;
    taps_ = workspace.take<Tap>(packing_.taps());
    weights_ = workspace.take<float>(packing_.floats() * (job.pass == Pass::WeightGrad ? parts_.parts : 1));
    patches_ = workspace.take_each<float>(job.threads, grid_.source_extent(tile).product() * pitch);
    targets_ = workspace.take_each<float>(
        job.threads, grid_.target_extent(tile).product() * packing_.whole_vectors(wiring_.most_targets));
    cell_starts_ = workspace.take_each<std::int64_t>(job.threads, tile.product());
    read_offsets_ = workspace.take_each<std::int64_t>(job.threads, reads);
    result_rows_ = workspace.take_each<std::int64_t>(job.threads, std::max(tile.product(), reads));
    if (!workspace.is_measuring()) order_taps();
  }

  void sweep() const {
    packing_.pack(weights_);
    parallel_for(parts_.total * blocks(), job_.threads, [&](std::int64_t task, int worker) {
      sweep_tile(tile_at(task / blocks()), wiring_.blocks[task % blocks()], worker);
    });
  }

  // dweight [tap, source][target] = sum over cells of  patch [tap, source][cell] * target [cell][target]
  void weight_gradient() const {
    parallel_for(parts_.parts * blocks(), job_.threads, [&](std::int64_t task, int worker) {
      const std::int64_t part = task / blocks();
      const Block& block = wiring_.blocks[task % blocks()];
      const std::int64_t width = packing_.width(block);
      const std::int64_t reads = packing_.taps() * block.rows;
      for (std::int64_t row = 0; row < reads; ++row) result_rows_[worker][row] = row * width;

      for (std::int64_t index = parts_.begin(part); index < parts_.begin(part + 1); ++index) {
        const Tile tile = tile_at(index);
        const auto [targets, target_step] = targets_of(tile, block, worker);
        multiply({.a = patch_of(tile, block, worker),
                  .a_rows = read_offsets_[worker],
                  .a_columns = cell_starts_[worker],
                  .b = targets,
                  .b_step = target_step,
                  .c = weights_ + part * packing_.floats() + block.offset * packing_.taps(),
                  .c_rows = result_rows_[worker],
                  .rows = reads,
                  .depth = tile.cells.product(),
                  .width = width,
                  .add = index > parts_.begin(part),
                  .lanewise = wiring_.depthwise});
      }
    });
    packing_.finish_gradient(weights_, parts_.parts);
  }

 private:
  struct Tap {
    Int3 phase;
    Int3 shift;
  };

  struct Tile {
    std::int64_t volume = 0;
    Int3 first;
    Int3 cells;
  };

  std::int64_t blocks() const { return std::ssize(wiring_.blocks); }

  Tile tile_at(std::int64_t index) const {
    const Int3 place = position_in(tiles_, index % tiles_.product());
    Tile tile = {.volume = index / tiles_.product(), .first = 0, .cells = 0};
    for (int i = 0; i < 3; ++i) {
      tile.first[i] = splits_[i].begin(place[i]);
      tile.cells[i] = splits_[i].length(place[i]);
    }
    return tile;
  }

  /// Puts each phase's taps together, so that its weights are one matrix.
  void order_taps() {
    const Axis& d = grid_.axes[0];
    const Axis& h = grid_.axes[1];
    const Axis& w = grid_.axes[2];
    std::int64_t place = 0;
    for_each_in(grid_.phases(), [&](Int3 phase) {
      for_each_in(sweep_.weight.size, [&](Int3 tap) {
        if (Int3{d.phase(tap.d), h.phase(tap.h), w.phase(tap.w)} != phase) return;
        taps_[place] = {phase, {d.shift(tap.d), h.shift(tap.h), w.shift(tap.w)}};
        packing_.place_tap(place++, tap);
      });
    });
  }

  std::int64_t pitch_of(const Block& block) const {
    const std::int64_t count = block.sources.count;
    if (wiring_.depthwise) return packing_.whole_vectors(count);
    // The weight gradient reads one channel of many voxels. At a pitch of 2^n they would crowd into a few cache sets.
    return job_.pass == Pass::WeightGrad && count % (2 * widest_vector) == 0 ? count + widest_vector : count;
  }

  /// Finds or makes the tile's patch, and fills the worker's two tables that lead into it.
  const float* patch_of(const Tile& tile, const Block& block, int worker) const {
    const Box box = grid_.source_box(tile.volume, tile.first, tile.cells);
    const Channels channels = packing_.sources(block, pitch_of(block));
    const Inside inside(channels, box);
    // A strided walk is too hard for the processor to foresee, so it is faster through a copy.
    const bool in_place = inside.count == box.extent && grid_.axes[2].down == 1 &&
                          (wiring_.depthwise ? channels.are_like_packed() : channels.are_adjacent());
    if (!in_place) gather(channels, box, patches_[worker]);

    const Int3 step = in_place ? inside.step : steps_in(box.extent, channels.pitch);
    const Int3 cell_step = {step.d * grid_.axes[0].down, step.h * grid_.axes[1].down, step.w * grid_.axes[2].down};
    std::int64_t* start = cell_starts_[worker];
    for_each_in(tile.cells, [&](Int3 cell) { *start++ = dot(cell, cell_step); });
    std::int64_t* offset = read_offsets_[worker];
    for (std::int64_t place = 0; place < packing_.taps(); ++place, offset += block.rows) {
      std::iota(offset, offset + block.rows, dot(taps_[place].shift, step));
    }
    return in_place ? inside.data : patches_[worker];
  }

  /// Finds or makes a matrix of the tile's targets, and gives the step between its rows.
  std::pair<const float*, std::int64_t> targets_of(const Tile& tile, const Block& block, int worker) const {
    const Box box = grid_.target_box(tile.volume, tile.first, tile.cells);
    const Channels channels = packing_.targets(block);
    const Inside inside(channels, box);
    const Int3 even = steps_in(box.extent, inside.step.w);
    const bool is_evenly_spaced =
        (box.extent.h == 1 || inside.step.h == even.h) && (box.extent.d == 1 || inside.step.d == even.d);
    if (inside.count == box.extent && channels.are_like_packed() && is_evenly_spaced)
      return {inside.data, inside.step.w};
    gather(channels, box, targets_[worker]);
    return {targets_[worker], channels.pitch};
  }

  // target [cell][target] = patch [cell][tap, source] * weights [tap, source][target]
  void sweep_tile(const Tile& tile, const Block& block, int worker) const {
    const float* const patch = patch_of(tile, block, worker);
    const Box box = grid_.target_box(tile.volume, tile.first, tile.cells);
    const Channels channels = packing_.targets(block);
    const Inside inside(channels, box);
    const bool in_place = inside.count == box.extent && channels.are_like_packed() && job_.overwrites();
    std::array<float, widest_block> room;
    const float* const bias = packing_.bias(block, room);

    const std::int64_t width = packing_.width(block);
    const Int3 step = in_place ? inside.step : steps_in(box.extent, width);
    const Int3 phases = grid_.phases();
    const Int3 cell_step = {step.d * phases.d, step.h * phases.h, step.w * phases.w};
    std::int64_t* row = result_rows_[worker];
    for_each_in(tile.cells, [&](Int3 cell) { *row++ = dot(cell, cell_step); });

    std::int64_t end = 0;
    for_each_in(phases, [&](Int3 phase) {
      const std::int64_t first = end;
      while (end < packing_.taps() && taps_[end].phase == phase) ++end;
      multiply({.a = patch,
                .a_rows = cell_starts_[worker],
                .a_columns = read_offsets_[worker] + first * block.rows,
                .b = weights_ + block.offset * packing_.taps() + first * block.rows * width,
                .b_step = width,
                .c = (in_place ? inside.data : targets_[worker]) + dot(phase, step),
                .c_rows = result_rows_[worker],
                .rows = tile.cells.product(),
                .depth = (end - first) * block.rows,
                .width = width,
                .bias = bias,
                .lanewise = wiring_.depthwise});
    });
    if (!in_place) scatter(job_, channels, box, targets_[worker], nullptr);
  }

  const Job<float>& job_;
  Sweep<float> sweep_;
  const Wiring& wiring_;
  Grid grid_;
  Packing packing_;
  std::array<Split, 3> splits_;
  Int3 tiles_;   // in a subgrid
  Split parts_;  // all tiles, as the weight gradient's partial sums group them

  Tap* taps_;       // in packed order
  float* weights_;  // packed; for the weight gradient, each partial sum
  PerWorker<float> patches_;
  PerWorker<float> targets_;
  PerWorker<std::int64_t> cell_starts_;
  PerWorker<std::int64_t> read_offsets_;
  PerWorker<std::int64_t> result_rows_;
};

}  // namespace

void direct(const Job<float>& job, Workspace& workspace) {
  const Direct algorithm(job, workspace);
  if (workspace.is_measuring()) return;
  job.pass == Pass::WeightGrad ? algorithm.weight_gradient() : algorithm.sweep();
}

}  // namespace voxgrad::kernels
