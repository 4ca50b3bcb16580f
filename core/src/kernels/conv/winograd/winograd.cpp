// Winograd's algorithm in three dimensions is the one of schemes.hpp, nested three deep. At the bottom, each
// "multiplication" is over all the channels of a channel block and all the tiles of a tile block. So it is a matrix
// product, one for each point p:
//
//   dest[p] [tile][dest channel]   =  source[p] [tile][source channel]  *  weights[p] [source channel][dest channel]
//   dweights[p]                   +=  the transpose of source[p]        *  dest[p]
//
// With tiles of 4x4x4 and a 3x3x3 kernel that is 216 products for 64 voxels, where the definition takes 1728.
// A channel block's transformed weights are [point][row][width], in the order in which a task reads them.
#include "kernels/conv/winograd/winograd.hpp"

#include <optional>

#include "kernels/conv/gemm/microkernel.hpp"
#include "kernels/conv/winograd/pass.hpp"
#include "kernels/conv/winograd/weight_stages.hpp"

namespace voxgrad::kernels {
namespace {

/// The output or the input gradient.
class WinogradCorrelation : WinogradPass {
 public:
  WinogradCorrelation(const Problem<float>& of, const WinogradPlan& chosen, Workspace& workspace)
      : WinogradPass(of, chosen, workspace) {
    const std::int64_t length = plan.stores_points ? widest_block : largest_matrix;
    weight_stages_ = workspace.take_each<float>(WeightStages::floats(of.conv.kernel, plan.points, length));
    if (plan.stores_points) {
      taps_ = workspace.take<float>(packer.floats());
      points_ = {workspace.take_for_weights(points * blocks.totals().floats_per_tap), 0};
    } else {
      taps_ = workspace.take_for_weights(packer.floats());
      points_ = workspace.take_each<float>(plan.points.w * largest_matrix);
    }
  }

  void run(bool has_weights) const {
    if (!has_weights) prepare_weights();
    const std::int64_t tasks = plan.cut.pieces() * runs.parts;
    parallel_for(tasks, problem.threads, [&](std::int64_t task, int worker) {
      const TileBlock tiles = tile_block(task / runs.parts);
      for (std::int64_t i = runs.begin(task % runs.parts); i < runs.end(task % runs.parts); ++i) {
        std::optional<Prefetcher> prefetcher;
        if (const std::int64_t next = std::min(task + 1, tasks - 1); prefetches) {
          prefetcher = prefetcher_for({tiles, blocks[i]},
                                      {tile_block(next / runs.parts), blocks[runs.begin(next % runs.parts)]});
        }
        correlate(tiles, blocks[i], prefetcher ? &*prefetcher : nullptr, worker);
      }
    });
  }

 private:
  void prepare_weights() const {
    if (!plan.stores_points) return packer.pack(taps_);
    packer.for_each_rows(divide_up(points, packer.taps()),
                         [&](const ChannelBlock& block, ChannelRange rows, int worker) {
                           packer.pack_rows(block, rows, taps_);
                           const std::int64_t end = (rows.first + rows.count) * block.width;
                           for (std::int64_t first = rows.first * block.width; first < end; first += widest_block) {
                             transform_weights(block, first, std::min(widest_block, end - first), worker);
                           }
                         });
  }

  /// Transforms `length` floats of each of a block's matrices, from float number `first` on.
  void transform_weights(const ChannelBlock& block, std::int64_t first, std::int64_t length, int worker) const {
    const std::int64_t matrix = block.rows * block.width;
    const WeightStages weights = weight_stages(weight_stages_[worker], length);
    float* stored = points_[worker] + block.offset * points + first;
    weights.along_d(taps_ + packer.start_of(block) + first, matrix).forward(weight_transforms[0]);
    for (std::int64_t d = 0; d < plan.points.d; ++d) {
      weights.along_h(d).forward(weight_transforms[1]);
      for (std::int64_t h = 0; h < plan.points.h; ++h, stored += plan.points.w * matrix) {
        weights.along_w(h, stored, matrix).forward(weight_transforms[2]);
      }
    }
  }

  void correlate(const TileBlock& tiles, const ChannelBlock& block, Prefetcher* prefetcher, int worker) const {
    const VolumeStages source = source_stages(tiles, block, worker);
    const VolumeStages dest = dest_stages(tiles, block, worker);
    const std::int64_t matrix = block.rows * block.width;
    const bool is_stored = plan.stores_points;
    const WeightStages weights = weight_stages(weight_stages_[worker], is_stored ? 0 : matrix);
    Product product = {.a = source_memory.after_w[worker],
                       .a_rows = multiples(worker, 0, blocks.source_lanes()),
                       .a_columns = channels_in_strips(worker, 1, tiles, block.rows),
                       .b = points_[worker] + (is_stored ? block.offset * points : 0),
                       .b_step = block.width,
                       .c = dest_memory.after_w[worker],
                       .c_rows = multiples(worker, 2, block.width),
                       .rows = tiles.tiles().product(),
                       .depth = block.rows,
                       .width = block.width,
                       .lanes = blocks.lanes(),
                       .depth_block = blocks.depth_block(),
                       .run = {tiles.tiles().product(), blocks.source_lanes()},
                       .repeats = plan.points.w,
                       .a_next = source_memory.sizes.after_w,
                       .b_next = matrix,
                       .c_next = dest_memory.sizes.after_w,
                       .prefetcher = prefetcher};

    for (std::int64_t plane = 0; plane < tiles.tiles().d; ++plane) source.forward_d(plane, tiles.source_region(plane));
    if (!is_stored) weights.along_d(taps_ + packer.start_of(block), matrix).forward(weight_transforms[0]);
    for (std::int64_t d = 0; d < plan.points.d; ++d) {
      source.forward_h(d);
      if (!is_stored) weights.along_h(d).forward(weight_transforms[1]);
      for (std::int64_t h = 0; h < plan.points.h; ++h) {
        source.forward_w(d, h);
        if (!is_stored) weights.along_w(h, points_[worker], matrix).forward(weight_transforms[2]);
        multiply(product);
        if (is_stored) product.b += plan.points.w * matrix;
        dest.backward_w(d, h);
      }
      dest.backward_h(d);
    }
    const BlockEpilogue epilogue(correlation, blocks, block);
    for (std::int64_t plane = 0; plane < tiles.tiles().d; ++plane) {
      dest.backward_d(plane, tiles.dest_region(plane), problem, epilogue);
    }
  }

  PerWorker<float> weight_stages_;
  float* taps_;              // the packed weights
  PerWorker<float> points_;  // the same, transformed. If they are stored, this is one buffer for all workers.
};

/// The sum over the tiles is taken among the points, and is transformed back only once for each partial sum.
class WinogradGradient : WinogradPass {
 public:
  WinogradGradient(const Problem<float>& of, const WinogradPlan& chosen, Workspace& workspace)
      : WinogradPass(of, chosen, workspace), parts_{chosen.cut.pieces(), chosen.partial_sums} {
    const std::int64_t matrices = plan.stores_points ? runs.longest() * points : plan.points.w;
    weight_stages_ = workspace.take_each<float>(WeightStages::floats(of.conv.kernel, plan.points, largest_matrix));
    points_ = workspace.take_each<float>(matrices * largest_matrix);
    partial_sums_ = workspace.take<float>(parts_.parts * packer.floats());
  }

  void run() const {
    parallel_for(parts_.parts * runs.parts, problem.threads, [&](std::int64_t task, int worker) {
      const std::int64_t part = task / runs.parts;
      for (std::int64_t index = parts_.begin(part); index < parts_.end(part); ++index) {
        float* sums = points_[worker];
        for (std::int64_t i = runs.begin(task % runs.parts); i < runs.end(task % runs.parts); ++i) {
          add_tile_block(index, part, blocks[i], sums, worker);
          if (plan.stores_points) sums += points * largest_matrix;
        }
      }
    });
    packer.unpack_sum(partial_sums_, parts_.parts);
  }

 private:
  /// The last tile block of a partial sum also transforms the sum back, while each piece of it is in the cache.
  void add_tile_block(std::int64_t index, std::int64_t part, const ChannelBlock& block, float* sums, int worker) const {
    const TileBlock tiles = tile_block(index);
    const bool is_last = index + 1 == parts_.end(part);
    std::optional<Prefetcher> prefetcher;
    if (prefetches && !is_last) prefetcher = prefetcher_for({tiles, block}, {tile_block(index + 1), block});

    const VolumeStages source = source_stages(tiles, block, worker);
    const VolumeStages dest = dest_stages(tiles, block, worker);
    const std::int64_t matrix = block.rows * block.width;
    const WeightStages gradient = weight_stages(weight_stages_[worker], matrix);
    Product product = {.a = source_memory.after_w[worker],
                       .a_rows = channels_in_strips(worker, 0, tiles, block.rows),
                       .a_columns = multiples(worker, 1, blocks.source_lanes()),
                       .b = dest_memory.after_w[worker],
                       .b_step = block.width,
                       .c = sums,
                       .c_rows = multiples(worker, 2, block.width),
                       .rows = block.rows,
                       .depth = tiles.tiles().product(),
                       .width = block.width,
                       .lanes = blocks.lanes(),
                       .depth_block = blocks.depth_block(),
                       .run = {blocks.source_lanes(), 1},
                       .add = index > parts_.begin(part),
                       .repeats = plan.points.w,
                       .a_next = source_memory.sizes.after_w,
                       .b_next = dest_memory.sizes.after_w,
                       .c_next = matrix,
                       .prefetcher = prefetcher ? &*prefetcher : nullptr};

    for (std::int64_t plane = 0; plane < tiles.tiles().d; ++plane) {
      source.forward_d(plane, tiles.source_region(plane));
      dest.forward_d(plane, tiles.dest_region(plane));
    }
    for (std::int64_t d = 0; d < plan.points.d; ++d) {
      source.forward_h(d);
      dest.forward_h(d);
      for (std::int64_t h = 0; h < plan.points.h; ++h) {
        source.forward_w(d, h);
        dest.forward_w(d, h);
        multiply(product);
        if (is_last) gradient.along_w(h, product.c, matrix).backward(weight_transforms[2]);
        if (plan.stores_points) product.c += plan.points.w * matrix;
      }
      if (is_last) gradient.along_h(d).backward(weight_transforms[1]);
    }
    float* const taps = partial_sums_ + part * packer.floats() + packer.start_of(block);
    if (is_last) gradient.along_d(taps, matrix).backward(weight_transforms[0]);
  }

  Partition parts_;  // of the tile blocks; each part is one partial sum
  PerWorker<float> weight_stages_;
  PerWorker<float> points_;  // the sums so far
  float* partial_sums_;      // transformed back, and packed
};

}  // namespace

void winograd(const Problem<float>& problem, const WinogradPlan& plan, Workspace& workspace) {
  const Problem<float> turned = turned_for_winograd(problem);
  if (problem.pass == Pass::WeightGrad) {
    const WinogradGradient gradient(turned, plan, workspace);
    if (!workspace.is_measuring()) gradient.run();
  } else {
    const WinogradCorrelation correlation(turned, plan, workspace);
    if (!workspace.is_measuring()) correlation.run(workspace.has_weights());
  }
}

}  // namespace voxgrad::kernels
