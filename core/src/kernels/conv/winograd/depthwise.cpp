#include "kernels/conv/winograd/depthwise.hpp"

#include <algorithm>

#include "kernels/conv/gemm/blocked.hpp"
#include "kernels/conv/gemm/costs.hpp"
#include "kernels/conv/gemm/prefetcher.hpp"
#include "kernels/conv/gemm/stencil.hpp"
#include "kernels/conv/winograd/pass.hpp"
#include "kernels/conv/winograd/two_axes.hpp"

namespace voxgrad::kernels {
namespace {

/// The most cells of a row in one task, so that one row of tiles stays in L1.
constexpr std::int64_t longest_depthwise_row = 48;

/// A channel block is one cache line of channels. On the way back, a result takes the place of its source.
class DepthwiseWinograd : BlockedProblem {
 public:
  DepthwiseWinograd(const Problem<float>& of, const WinogradPlan& plan, Workspace& workspace)
      : BlockedProblem(of, ChannelBlocks(of), workspace), plan_(plan) {
    const bool is_gradient = of.pass == Pass::WeightGrad;
    const TileBlock largest(plan, grid, 0);
    const auto take_stages = [&](Int3 extent) {
      StageSizes sizes = StageSizes::of({1, 1, 0}, extent, line_floats);
      return StageMemory{sizes,
                         workspace.take_each<float>(sizes.packed),
                         workspace.take_each<float>(plan.points.d * sizes.after_d),
                         workspace.take_each<float>(plan.points.h * sizes.after_h),
                         {}};
    };
    source_memory_ = take_stages(grid.source_extent(largest.cells()));
    dest_memory_ = is_gradient ? take_stages(grid.dest_extent(largest.cells())) : source_memory_;
    source_transforms_ = transforms_of(plan, Transform::Input, blocks.lanes());
    dest_transforms_ =
        transforms_of(plan, is_gradient ? Transform::OutputTransposed : Transform::Output, blocks.lanes());
    weight_transforms_ =
        transforms_of(plan, is_gradient ? Transform::WeightTransposed : Transform::Weight, blocks.lanes());
    const std::int64_t kernel_row = of.conv.kernel.w * line_floats;
    weights_after_d_ = workspace.take_each<float>(plan.points.d * of.conv.kernel.h * kernel_row);
    points_ = workspace.take_each<float>(plan.points.product() * kernel_row);
    taps_ = is_gradient ? workspace.take<float>(plan.partial_sums * packer.floats())
                        : workspace.take_for_weights(packer.floats());
  }

  /// The output or the input gradient.
  void correlate(bool has_weights) const {
    if (!has_weights) packer.pack(taps_);
    const std::int64_t count = blocks.totals().count;
    parallel_for(plan_.cut.pieces() * count, problem.threads, [&](std::int64_t task, int worker) {
      const TileBlock tiles(plan_, grid, task / count);
      const ChannelBlock& block = blocks[task % count];
      const auto [along_d, along_h] = weight_stages(taps_, block, worker);
      along_d.forward(weight_transforms_[0]);
      along_h.forward(weight_transforms_[1]);

      const auto [source, dest] = stages(tiles, block, worker);
      source.forward_d(0, tiles.source_region(0));
      Prefetcher prefetcher(plan_.points.product() * tiles.tiles().h);
      prefetcher.add(dests(block), tiles.dest_region(0));
      const auto correlate_row = [&](const StencilRow& row, const float* weights) {
        prefetcher.advance(1);
        depthwise_correlate_row(row, weights);
      };
      for_each_in({1, plan_.points.d, tiles.tiles().h}, [&, &from = source, &to = dest](Int3 at) {
        from.one_tile_along_h(at.h, at.w).forward(source_transforms_[1]);
        for_each_point(tiles, block, at.h, worker, correlate_row);
        to.one_tile_along_h(at.h, at.w).backward(dest_transforms_[1]);
      });
      dest.backward_d(0, tiles.dest_region(0), problem, BlockEpilogue(correlation, blocks, block));
    });
  }

  void weight_gradient() const {
    const std::int64_t count = blocks.totals().count;
    const Partition parts = {plan_.cut.pieces(), plan_.partial_sums};
    parallel_for(parts.parts * count, problem.threads, [&](std::int64_t task, int worker) {
      const ChannelBlock& block = blocks[task % count];
      std::fill_n(points_[worker], plan_.points.product() * problem.conv.kernel.w * block.width, 0.0F);
      for (std::int64_t index = parts.begin(task / count); index < parts.end(task / count); ++index) {
        const TileBlock tiles(plan_, grid, index);
        const auto [source, dest] = stages(tiles, block, worker);
        source.forward_d(0, tiles.source_region(0));
        dest.forward_d(0, tiles.dest_region(0));
        for_each_in({1, plan_.points.d, tiles.tiles().h}, [&, &x = source, &dy = dest](Int3 at) {
          x.one_tile_along_h(at.h, at.w).forward(source_transforms_[1]);
          dy.one_tile_along_h(at.h, at.w).forward(dest_transforms_[1]);
          for_each_point(tiles, block, at.h, worker, depthwise_add_row_gradient);
        });
      }
      const auto [along_d, along_h] = weight_stages(taps_ + task / count * packer.floats(), block, worker);
      along_h.backward(weight_transforms_[1]);
      along_d.backward(weight_transforms_[0]);
    });
    packer.unpack_sum(taps_, parts.parts);
  }

 private:
  /// Calls `body(row, its weights or their gradient)` for each point along H, of one row of tiles.
  template <class Body>
  void for_each_point(const TileBlock& tiles, const ChannelBlock& block, std::int64_t point_d, int worker,
                      const Body& body) const {
    const std::int64_t taps = problem.conv.kernel.w;
    for (std::int64_t h = 0; h < plan_.points.h; ++h) {
      body(
          StencilRow{source_memory_.after_h[worker] + h * source_memory_.sizes.after_h,
                     dest_memory_.after_h[worker] + h * dest_memory_.sizes.after_h, tiles.tiles().w, taps, block.width},
          points_[worker] + (point_d * plan_.points.h + h) * taps * block.width);
    }
  }

  std::pair<VolumeStages, VolumeStages> stages(const TileBlock& tiles, const ChannelBlock& block, int worker) const {
    const auto of = [&](const StageMemory& memory, const Transforms& transforms, ChannelSlice slice, Int3 extent) {
      slice.pitch = line_floats;
      return VolumeStages(memory[worker], transforms, slice, tiles.tiles(), extent, plan_.cells, plan_.points,
                          {blocks.lanes(), 0, 0});
    };
    return {of(source_memory_, source_transforms_, sources(block, 0), grid.source_extent(tiles.cells())),
            of(dest_memory_, dest_transforms_, dests(block), tiles.cells())};
  }

  std::pair<Stage, Stage> weight_stages(float* packed, const ChannelBlock& block, int worker) const {
    return plane_weight_stages(packed + packer.start_of(block), weights_after_d_[worker], points_[worker],
                               problem.conv.kernel.h, plan_.points, problem.conv.kernel.w * block.width,
                               blocks.lanes());
  }

  const WinogradPlan& plan_;
  StageMemory source_memory_;
  StageMemory dest_memory_;
  Transforms source_transforms_;
  Transforms dest_transforms_;
  Transforms weight_transforms_;
  PerWorker<float> weights_after_d_;
  PerWorker<float> points_;  // [point d][point h][kw][width]
  float* taps_;              // packed; in a weight gradient, each of its partial sums
};

}  // namespace

std::optional<WinogradPlan> plan_depthwise(const Problem<float>& problem) {
  const PlainConv& conv = problem.conv;
  if (!conv.is_depthwise() || conv.stride != 1 || conv.batch == 0 || !has_row_stencil(conv.kernel.w))
    return std::nullopt;
  const ChannelBlocks blocks(problem);
  const Grid grid(Correlation<float>(problem, blocks.from_y()));
  const auto cycles_per_cell = [&](const WinogradPlan& plan) {
    const double halo = 1 + (conv.kernel.w - 1.0) / std::min(grid.cells.w, longest_depthwise_row);
    const double stores = (halo + 1) * (plan.points.d * plan.cells.h + plan.points.product());
    const double tile = 1.25 * store_cycles * stores + plan.points.product() * conv.kernel.w * multiply_cycles(2);
    return tile * plan.tiles.d * plan.tiles.h / (grid.cells.d * grid.cells.h);
  };
  std::optional<WinogradPlan> plan = best_plan_along_d_and_h(grid, 1, {}, cycles_per_cell);
  if (!plan) return std::nullopt;

  const Partition along_w = Partition::at_most(plan->tiles.w, longest_depthwise_row);
  const std::int64_t planes = grid.subgrids * plan->tiles.d;
  const std::int64_t row = plan->points.d * grid.axes[2].span(along_w.longest()) * line_floats;
  const std::int64_t fitting = l2_floats / row;  // of which a weight gradient gives a third to dy
  const std::int64_t rows = (problem.pass == Pass::WeightGrad ? fitting * 2 / 3 : fitting) - (conv.kernel.h - 1);
  plan->cut = {{Partition{planes, planes}, Partition::at_most(plan->tiles.h, rows / plan->cells.h), along_w}};
  plan->partial_sums = std::min(plan->cut.pieces(), divide_up(most_partial_sums, blocks.totals().count));
  return plan;
}

void depthwise_winograd(const Problem<float>& problem, const WinogradPlan& plan, Workspace& workspace) {
  const DepthwiseWinograd algorithm(problem, plan, workspace);
  if (workspace.is_measuring()) return;
  problem.pass == Pass::WeightGrad ? algorithm.weight_gradient() : algorithm.correlate(workspace.has_weights());
}

}  // namespace voxgrad::kernels
