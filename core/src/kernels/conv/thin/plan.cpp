#include <algorithm>

#include "kernels/conv/gemm/costs.hpp"
#include "kernels/conv/gemm/lanes.hpp"
#include "kernels/conv/problem/resolved.hpp"
#include "kernels/conv/thin/thin.hpp"
#include "kernels/conv/winograd/two_axes.hpp"

namespace voxgrad::kernels {
namespace {

/// The most cells of a row in one task. The rows of one tile then stay in L1 while they are multiplied.
constexpr std::int64_t longest_row = 128;
/// The most voxels that the taps along W, or the padding, may add to a row.
constexpr std::int64_t widest_margin = 128;
/// Enough partial sums to keep 16 cores busy. Adding up more would take as long as a small layer does.
constexpr std::int64_t thin_partial_sums = 32;

/// Adding up the lanes of one vector of a weight gradient, which is done for each tile block.
constexpr double lane_sum_cycles = 4;

bool serves(const PlainConv& conv) {
  const bool has_narrow_margins = (conv.kernel.w - 1) * conv.dilation.w <= widest_margin && conv.pad.w <= widest_margin;
  const bool is_thin = suits_planar(conv.x_channels, conv.x_size.w) || suits_planar(conv.y_channels, conv.y_size.w);
  return conv.is_dense() && is_thin && std::max(conv.x_channels, conv.y_channels) <= widest_block &&
         has_narrow_margins && conv.stride.w <= std::min<std::int64_t>(conv.kernel.w, 2);
}

/// Moving one vector between a tensor and a buffer. One that is likely to be channels-last has to be transposed,
/// which is done 16 bytes at a time.
double moving_cycles(std::int64_t channels, std::int64_t width) {
  if (!suits_planar(channels, width)) return 3.75 * copy_cycles * (vector_lanes() == 16 ? 2 : 1);
  return (width % vector_lanes() == 0 ? 0.4 : 1.5) * copy_cycles;  // only whole vectors are used where they lie
}

/// The cycles of one core for the whole problem.
double estimate(const Correlation<float>& correlation, const Grid& grid, const WinogradPlan& plan) {
  const GridAxis& w = grid.axes[2];
  const Int3 read = {grid.axes[0].span(plan.cells.d), grid.axes[1].span(3 * plan.cells.h) / 3, w.down};
  const Int3 written = {plan.cells.d * grid.axes[0].up, plan.cells.h * grid.axes[1].up, w.up};
  const double points = plan.points.product();
  const auto transforms = [&](std::int64_t channels, Int3 extent) {
    const double stores = plan.points.d * extent.h + points * extent.w;  // a stride adds a pass over the points
    return channels * extent.w *
           (moving_cycles(channels, grid.cells.w * extent.w) * extent.d * extent.h + 0.75 * store_cycles * stores);
  };
  const std::int64_t sources = correlation.source.channels;
  const std::int64_t dests = correlation.dest.channels;
  const double products = points * w.kernel * sources * dests * 0.9 * multiply_cycles(std::min(dests, plan.tiles.w));
  const double row = plan.tiles.w * (products + transforms(sources, read) + transforms(dests, written)) +
                     row_cycles * (points + read.d * read.h + written.d * written.h);
  return row * grid.subgrids * plan.tiles.d * plan.tiles.h;
}

/// What the product loses if a row of the source's points overflows L1. This counts against the other algorithms, but
/// not in the choice of schemes, since those with fewer points gain less by fitting than they lose.
double waiting_for_l2(const Correlation<float>& correlation, const Grid& grid, const WinogradPlan& plan) {
  const std::int64_t sources = correlation.source.channels;
  const std::int64_t row = std::min(round_up(grid.cells.w + 1, line_floats), longest_row);
  if (plan.points.h * sources * row <= 2 * l1_floats) return 0;
  return l2_read_cycles * plan.points.product() * grid.axes[2].kernel * sources * plan.tiles.product() * grid.subgrids;
}

/// Cuts into tile blocks that fit L2, and that are at least `tasks` if there are that many rows of tiles.
Partition3 cut_into_blocks(const Correlation<float>& correlation, const Grid& grid, const WinogradPlan& plan,
                           std::int64_t tasks) {
  const std::int64_t planes = grid.subgrids * plan.tiles.d;
  const Partition along_w = Partition::at_most(plan.tiles.w, longest_row / plan.cells.w);
  const std::int64_t source = correlation.source.channels * grid.axes[1].down * grid.axes[2].down;
  const std::int64_t dest = correlation.dest.channels * grid.axes[1].up * grid.axes[2].up;
  const std::int64_t channels = correlation.problem.pass == Pass::WeightGrad ? source + dest : std::max(source, dest);
  const std::int64_t row_of_tiles = plan.points.d * plan.cells.h * channels * along_w.longest() * plan.cells.w;
  const std::int64_t fitting = std::max<std::int64_t>(l2_floats / row_of_tiles, 2);
  const std::int64_t shared_out = plan.tiles.h / divide_up(tasks, planes * along_w.parts);
  return {{Partition{planes, planes}, Partition::at_most(plan.tiles.h, std::min(fitting, shared_out)), along_w}};
}

}  // namespace

std::optional<WinogradPlan> plan_thin(const Problem<float>& problem, const std::optional<SchemeChoice>& forced) {
  if (!serves(problem.conv) || problem.conv.batch == 0) return std::nullopt;
  const Correlation<float> correlation(problem, problem.pass == Pass::InputGrad);
  const Grid grid(correlation, Grid::Rows::Whole);

  std::optional<WinogradPlan> best = best_plan_along_d_and_h(
      grid, vector_lanes(), forced, [&](const WinogradPlan& plan) { return estimate(correlation, grid, plan); });
  if (!best) return std::nullopt;
  // The tile blocks decide the order in which a weight gradient is added up, so there they cannot suit the threads.
  const std::int64_t tasks = problem.pass == Pass::WeightGrad ? thin_partial_sums : 4 * problem.threads;
  best->cut = cut_into_blocks(correlation, grid, *best, tasks);
  best->partial_sums = std::min(best->cut.pieces(), thin_partial_sums);
  if (problem.pass == Pass::WeightGrad) {
    const double weights =
        best->points.product() * problem.conv.kernel.w * problem.conv.x_channels * problem.conv.y_channels;
    best->cycles += weights * best->cut.pieces() * lane_sum_cycles;
  } else {
    best->cycles += waiting_for_l2(correlation, grid, *best);
  }
  return best;
}

}  // namespace voxgrad::kernels
