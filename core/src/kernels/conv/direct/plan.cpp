#include "kernels/conv/direct/plan.hpp"

#include <algorithm>

#include "kernels/conv/direct/direct.hpp"
#include "kernels/conv/gemm/costs.hpp"

namespace voxgrad::kernels {
namespace {

/// Threads end together only if each takes several tasks.
constexpr std::int64_t tasks_per_thread = 8;

/// In double, because the product can overflow where the stride is huge.
double voxels_in(Int3 extent) { return static_cast<double>(extent.d) * extent.h * extent.w; }

/// The cycles for each cell that go into moving a tile of this size. The halo, which is the voxels around a tile that
/// its cells also read, is smallest for a cube. But long rows stream from memory best.
double moving_cycles(const GridShape& grid, Int3 tile, double source_vectors) {
  const Int3 source = grid.source_extent(tile);
  const Int3 dest = grid.dest_extent(tile);
  const double rows = source.d * source.h + dest.d * dest.h;
  return (copy_cycles * source_vectors * voxels_in(source) + row_cycles * rows) / tile.product();
}

/// Shrinks the tiles until they fit the cache and make `tasks` tasks, or are too small to shrink further.
Partition3 cut_into_tiles(const GridShape& grid, const ChannelBlocks& blocks, std::int64_t tasks) {
  const BlockTotals& totals = blocks.totals();
  const double source_vectors = divide_up(totals.most_sources, blocks.source_lanes());
  Partition3 cut = {{Partition{grid.cells.d}, Partition{grid.cells.h}, Partition{grid.cells.w}}};
  while (true) {
    const Int3 tile = cut.largest();
    const double floats = voxels_in(grid.source_extent(tile)) * totals.most_sources +
                          voxels_in(grid.dest_extent(tile)) * blocks.whole_vectors(totals.most_dests);
    const bool is_enough = floats <= l2_floats && grid.subgrids * cut.pieces() * totals.count >= tasks;
    const bool is_smallest = tile.product() < (floats <= l3_floats ? 2 * fewest_direct_cells : 2);
    if (is_enough || is_smallest) return cut;

    // Of the three axes, shrink the one along which halving the tile would cost least.
    int best = -1;
    double least = 0;
    for (int axis = 0; axis < 3; ++axis) {
      if (tile[axis] == 1) continue;
      Int3 halved = tile;
      halved[axis] /= 2;
      const double cycles = moving_cycles(grid, halved, source_vectors);
      if (best >= 0 && cycles >= least) continue;
      best = axis;
      least = cycles;
    }
    cut.axes[best] = Partition::at_most(grid.cells[best], tile[best] * 3 / 4);
  }
}

/// Powers of two share out evenly among the usual numbers of threads.
std::int64_t count_partial_sums(std::int64_t tiles, std::int64_t cells, std::int64_t blocks) {
  std::int64_t sums = 1;
  while (2 * sums <= tiles && sums * blocks < most_partial_sums && cells >= 2 * sums * cells_per_partial_sum) sums *= 2;
  return sums;
}

}  // namespace

DirectPlan::DirectPlan(const Problem<float>& problem) : blocks(problem) {
  const Grid grid(Correlation<float>(problem, blocks.from_y()));
  const bool is_gradient = problem.pass == Pass::WeightGrad;
  // The tiles decide the order in which a weight gradient is added up, so there they cannot depend on the threads.
  cut = cut_into_tiles(grid, blocks, is_gradient ? 2 * most_partial_sums : tasks_per_thread * problem.threads);
  const std::int64_t count = grid.subgrids * cut.pieces();
  const std::int64_t cells = grid.subgrids * grid.cells.product();
  tiles = {count, is_gradient ? count_partial_sums(count, cells, blocks.totals().count) : count};

  // A small volume has too few tiles, so its channels are cut further. Each new block copies its voxels again,
  // and one that is a single vector wide takes twice as long, so that is only better than idle threads.
  for (std::int64_t limit = widest_block / 2; limit >= line_floats && problem.threads > 1; limit /= 2) {
    const std::int64_t wanted = (limit > blocks.lanes() ? 3 : 1) * problem.threads;
    const auto is_short_of_tasks = [&] { return tiles.parts * blocks.totals().count < wanted; };
    if (is_short_of_tasks()) blocks = blocks.narrowed({.dests = limit});
    if (is_short_of_tasks() && is_gradient) blocks = blocks.narrowed({.sources = limit});
  }
}

double direct_waste(const Problem<float>& problem) {
  const Grid grid(Correlation<float>(problem, problem.pass == Pass::InputGrad));
  return std::max(voxels_in(grid.source_extent(1)), voxels_in(grid.phases())) / voxels_in(problem.conv.kernel);
}

double direct_cycles(const Problem<float>& problem) {
  const ChannelBlocks blocks(problem);
  const Grid grid(Correlation<float>(problem, blocks.from_y()));
  const BlockTotals& totals = blocks.totals();
  const double sources = divide_up(totals.sources, totals.count);
  const std::int64_t dest_vectors = divide_up(totals.dests, totals.count * blocks.lanes());
  const double halo = 1.5;  // the source voxels that a typical tile copies, over those that it owns
  const double per_cell =
      problem.conv.kernel.product() * sources * dest_vectors * multiply_cycles(dest_vectors) +
      copy_cycles * halo * voxels_in(grid.source_step()) * divide_up(sources, blocks.source_lanes()) +
      (copy_cycles + store_cycles) * voxels_in(grid.phases()) * dest_vectors;
  // With AVX-512, the other algorithms lose on their estimates: their many loads and stores move twice the bytes.
  const double advantage = blocks.lanes() == line_floats ? 0.7 : 1;
  return advantage * per_cell * totals.count * grid.subgrids * grid.cells.product();
}

}  // namespace voxgrad::kernels
