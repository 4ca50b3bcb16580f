#include "kernels/conv/winograd/estimate.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/conv/gemm/costs.hpp"

namespace voxgrad::kernels {
namespace {

/// Calling the microkernel for one point.
constexpr double call_cycles = 30;
/// With fewer rows than this, the microkernel waits for its sums and is no faster.
constexpr double fewest_rows = 4;

/// The channel blocks after narrowing, as if they were all alike.
struct TypicalBlock {
  TypicalBlock(const WinogradSizes& sizes, const BlockLimits& limits) {
    const BlockTotals& all = sizes.blocks;
    const Partition sources = Partition::at_most(divide_up(all.sources, all.count), limits.sources);
    const Partition dests = Partition::at_most(divide_up(all.dests, all.count), limits.dests);
    count = all.count * sources.parts * dests.parts;
    source_vectors = divide_up(sources.longest(), sizes.source_lanes);
    dest_vectors = divide_up(dests.longest(), sizes.lanes);
    weight_vectors = sources.longest() * dest_vectors;
  }

  std::int64_t count;
  std::int64_t source_vectors;  // in a voxel
  std::int64_t dest_vectors;
  double weight_vectors;  // in the matrix of one tap or one point
};

/// Moving one plane of a tile block, which covers `extent` voxels, between a tensor and the points.
double plane_cycles(Int3 extent, Int3 tiles, Int3 points, double vectors) {
  const double after_d = points.d * extent.h * extent.w;
  const double after_h = points.h == 1 ? 0 : points.d * points.h * tiles.h * extent.w;
  const double after_w = points.product() * tiles.h * tiles.w;
  return vectors * (copy_cycles * extent.product() + store_cycles * (after_d + after_h + after_w)) +
         row_cycles * extent.d * extent.h;
}

/// The same for one vector of the weights, whose buffers are those of a matrix of `floats` for each tap.
double weight_transform_cycles(const GridShape& grid, Int3 points, double floats) {
  const double after_d = points.d * grid.axes[1].kernel * grid.axes[2].kernel;
  const double after_h = points.d * points.h * grid.axes[2].kernel;
  return store_cycles * (after_d + after_h + points.product()) + 2 * after_d * stream_cycles(after_d * floats);
}

/// When the last of some tasks ends, if each goes to the first thread that is free.
double makespan(std::int64_t tasks, double mean, double longest, int threads) {
  return (divide_up(tasks, threads) - 1) * mean + longest * (threads > 1 ? 1.1 : 1);  // no two tasks take just as long
}

}  // namespace

std::int64_t most_tiles(const WinogradSizes& sizes, const WinogradPlan& plan) {
  if (!plan.stores_points && !sizes.is_gradient) return tiles_to_repay_transform;
  // What one more tile adds to the buffers after the transform along D. In the source, tiles overlap along H.
  const GridShape& grid = sizes.grid;
  const Int3 dest = grid.dest_extent(plan.cells);
  const std::int64_t source_voxels = grid.axes[1].span(2 * plan.cells.h) / 2 * plan.cells.w * grid.axes[2].down;
  const std::int64_t source = source_voxels * round_up(sizes.blocks.most_sources, sizes.source_lanes);
  const std::int64_t other = dest.h * dest.w * round_up(sizes.blocks.most_dests, sizes.lanes);
  const std::int64_t fitting =
      l2_floats / plan.points.d / (sizes.is_gradient ? source + other : std::max(source, other));
  if (!sizes.is_gradient) return std::max(fitting, tiles_to_repay_weights);
  return std::max(fitting, plan.stores_points ? tiles_to_repay_sums : tiles_to_repay_transform);
}

double estimate_cycles(const WinogradSizes& sizes, const WinogradPlan& plan, int threads) {
  const GridShape& grid = sizes.grid;
  const TypicalBlock block(sizes, plan.limits);
  const double points = plan.points.product();
  const Int3 tiles = plan.cut.largest();
  const Int3 cells = times(plan.cells, {1, tiles.h, tiles.w});
  const double rows = tiles.product();

  // The part of a tile block's time that grows with its tiles, for the largest block and on average.
  const double transforms = plane_cycles(grid.source_extent(cells), tiles, plan.points, block.source_vectors) +
                            plane_cycles(grid.dest_extent(cells), tiles, plan.points, block.dest_vectors);
  const double multiplying = block.weight_vectors * std::max(rows, fewest_rows) * multiply_cycles(block.dest_vectors);
  const double storing = sizes.is_gradient ? 0 : rows * block.dest_vectors * store_cycles;
  const double spill = rows > tiles_to_repay_sums && !plan.stores_points ? 1.05 : 1;  // out of L2
  const double longest = spill * (tiles.d * transforms + points * (multiplying + storing));
  const double mean = longest * grid.subgrids * plan.tiles.product() / (rows * plan.cut.pieces());

  const double point_vectors = points * block.weight_vectors;  // of one channel block
  const double matrix_floats = block.weight_vectors * sizes.lanes;
  const double own_transform = block.weight_vectors * weight_transform_cycles(grid, plan.points, matrix_floats);
  const std::int64_t columns = divide_up(block.count, sizes.blocks_per_task);
  const double blocks_in_task = static_cast<double>(block.count) / columns;

  if (sizes.is_gradient) {
    const double waiting = plan.stores_points ? 2 * stream_cycles(2 * point_vectors * sizes.lanes) : 0;
    const double fixed = points * call_cycles + point_vectors * (store_cycles + waiting);
    const Partition sums = {plan.cut.pieces(), plan.partial_sums};
    const double each = static_cast<double>(sums.total) / sums.parts * (mean + fixed) + own_transform;
    const double most = longest - mean + sums.longest() * (mean + fixed) + own_transform;
    const double taps = grid.axes[0].kernel * grid.axes[1].kernel * grid.axes[2].kernel;
    const double sum_vectors = sums.parts * block.count * taps * block.weight_vectors;
    const double adding_up = sum_vectors * (copy_cycles + 2 * stream_cycles(sum_vectors * sizes.lanes));
    return blocks_in_task * makespan(sums.parts * columns, each, most, threads) + adding_up / threads;
  }

  const double wait = stream_cycles(block.count * point_vectors * sizes.lanes);
  const double fixed = points * call_cycles + (plan.stores_points ? point_vectors * wait : own_transform);
  const double tasks = blocks_in_task * makespan(plan.cut.pieces() * columns, mean + fixed, longest + fixed, threads);
  if (!plan.stores_points || sizes.keeps_weights) return tasks;
  const double shared_transform = block.weight_vectors * weight_transform_cycles(grid, plan.points, 0);
  return tasks + block.count * (shared_transform + 2 * point_vectors * wait) / threads;
}

}  // namespace voxgrad::kernels
