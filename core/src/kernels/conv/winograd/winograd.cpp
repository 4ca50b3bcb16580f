// Winograd's algorithm in three dimensions is the 1-D one nested three deep. At the bottom, each "multiplication" is
// over all channels and all of a brick's tiles, and so is a matrix product, one for each point p:
//
//   target[p] [tile][target]    =  source[p] [tile][source]  *  weights[p] [source][target]
//   dweights[p]                +=  source[p]'s transpose     *  target[p]
//
// With tiles of 4x4x4 and a 3x3x3 kernel that is 216 products for 64 voxels, where the definition takes 1728.
// A block's transformed weights are [point][row][width], in the order in which a brick reads them.
#include <span>

#include "kernels/conv/algorithms.hpp"
#include "kernels/conv/gemm/packed_weights.hpp"
#include "kernels/conv/gemm/prefetcher.hpp"
#include "kernels/conv/winograd/tile_block.hpp"
#include "kernels/conv/winograd/volume_stages.hpp"
#include "kernels/conv/winograd/weight_stages.hpp"

namespace voxgrad::kernels {
namespace {

class Winograd {
 public:
  Winograd(const Job<float>& job, const WinogradPlan& plan, Workspace& workspace)
      : job_(job), plan_(plan), sweep_(job), wiring_(sweep_.wiring), grid_(sweep_), packing_(sweep_, workspace) {
    const bool is_gradient = job.pass == Pass::WeightGrad;
    source_transforms_ = transforms(Transform::Input);
    target_transforms_ = transforms(is_gradient ? Transform::OutputTransposed : Transform::Output);
    weight_transforms_ = transforms(is_gradient ? Transform::WeightTransposed : Transform::Weight);

    const Brick largest = brick_at(0);
    const std::int64_t pitch = packing_.whole_vectors(wiring_.most_sources);
    const std::int64_t width = packing_.whole_vectors(wiring_.most_targets);
    PyramidSizes source = PyramidSizes::of(largest.tiles(), grid_.source_extent(largest.cells()), pitch);
    PyramidSizes target = PyramidSizes::of(largest.tiles(), grid_.target_extent(largest.cells()), width);
    if (!is_gradient) {  // a result takes the place of the slab or strip that it came from
      source.slab = target.slab = std::max(source.slab, target.slab);
      source.strip = target.strip = std::max(source.strip, target.strip);
    }
    sources_ = take_pyramids(source, workspace, nullptr);
    targets_ = take_pyramids(target, workspace, is_gradient ? nullptr : &sources_);
    tables_ = workspace.take_each<std::int64_t>(job.threads, 3 * table_length());

    const std::int64_t matrix = wiring_.most_sources * width;
    const bool by_rows = plan.keeps_points && !is_gradient;
    weight_pyramids_ = workspace.take_each<float>(
        job.threads, WeightPyramid::floats(sweep_.weight.size, plan.points, by_rows ? width : matrix));
    taps_ = workspace.take<float>((is_gradient ? plan.parts.parts : 1) * packing_.floats());
    if (by_rows) {
      points_ = {workspace.take<float>(points() * wiring_.floats_per_tap), 0};
    } else {
      const std::int64_t matrices = plan.keeps_points ? plan.bundles.longest() * points() : plan.points.w;
      points_ = workspace.take_each<float>(job.threads, matrices * matrix);
    }
  }

  void sweep() const {
    packing_.pack(taps_);
    if (plan_.keeps_points) {
      packing_.for_each_row(
          [&](const Block& block, std::int64_t row, int worker) { transform_row(block, row, worker); });
    }
    const std::int64_t tasks = plan_.parts.total * bundles();
    parallel_for(tasks, job_.threads, [&](std::int64_t task, int worker) {
      const Brick brick = brick_at(task / bundles());
      for (const Block& block : bundle_at(task)) {
        Lookahead ahead(points());
        if (task + 1 < tasks) expect_sources(ahead, brick_at((task + 1) / bundles()), bundle_at(task + 1).front());
        expect_targets(ahead, brick, block);
        sweep_brick(brick, block, ahead, worker);
      }
    });
  }

  /// The sum over tiles is taken among the points, and transformed back only once for each partial sum.
  void weight_gradient() const {
    parallel_for(plan_.parts.parts * bundles(), job_.threads, [&](std::int64_t task, int worker) {
      const std::int64_t part = task / bundles();
      for (std::int64_t index = plan_.parts.begin(part); index < plan_.parts.begin(part + 1); ++index) {
        float* sums = points_[worker];
        for (const Block& block : bundle_at(task)) {
          sum_brick(index, part, block, sums, worker);
          if (plan_.keeps_points) sums += points() * block.rows * packing_.width(block);
        }
      }
    });
    packing_.finish_gradient(taps_, plan_.parts.parts);
  }

 private:
  struct Pyramids {
    PyramidSizes sizes;
    PerWorker<float> rows, slabs, strips, tiles;

    PyramidBuffers operator[](int worker) const {
      return {sizes, rows[worker], slabs[worker], strips[worker], tiles[worker]};
    }
  };

  // ---- Sizes and places

  std::int64_t bundles() const { return plan_.bundles.parts; }
  std::int64_t points() const { return plan_.points.product(); }
  std::int64_t table_length() const { return std::max(plan_.largest_brick().product(), wiring_.most_sources); }
  Brick brick_at(std::int64_t index) const { return {plan_, grid_, index}; }

  std::span<const Block> bundle_at(std::int64_t task) const {
    return std::span(wiring_.blocks)
        .subspan(plan_.bundles.begin(task % bundles()), plan_.bundles.length(task % bundles()));
  }

  Transforms transforms(Transform kind) const {
    const auto along = [&](int axis) { return transform_function(plan_.schemes[axis], kind); };
    return {along(0), along(1), along(2)};
  }

  Pyramids take_pyramids(const PyramidSizes& sizes, Workspace& workspace, const Pyramids* shared) const {
    const auto take = [&](std::int64_t floats) { return workspace.take_each<float>(job_.threads, floats); };
    return {.sizes = sizes,
            .rows = take(sizes.rows),
            .slabs = shared != nullptr ? shared->slabs : take(plan_.points.d * sizes.slab),
            .strips = shared != nullptr ? shared->strips : take(plan_.points.h * sizes.strip),
            .tiles = take(plan_.points.w * sizes.tile)};
  }

  void expect_sources(Lookahead& ahead, const Brick& brick, const Block& block) const {
    for (std::int64_t sheet = 0; sheet < brick.tiles().d; ++sheet)
      ahead.add(packing_.sources(block, 0), brick.source_box(sheet));
  }

  void expect_targets(Lookahead& ahead, const Brick& brick, const Block& block) const {
    for (std::int64_t sheet = 0; sheet < brick.tiles().d; ++sheet)
      ahead.add(packing_.targets(block), brick.target_box(sheet));
  }

  Pyramid source_of(const Brick& brick, const Block& block, int worker) const {
    return {sources_[worker],
            source_transforms_,
            packing_.sources(block, packing_.whole_vectors(block.rows)),
            brick.tiles(),
            grid_.source_extent(brick.cells()),
            {0, plan_.cells.h * grid_.axes[1].down, plan_.cells.w * grid_.axes[2].down},
            plan_.points.d};
  }

  Pyramid target_of(const Brick& brick, const Block& block, int worker) const {
    return {targets_[worker],
            target_transforms_,
            packing_.targets(block),
            brick.tiles(),
            grid_.target_extent(brick.cells()),
            grid_.target_extent(plan_.cells),
            plan_.points.d};
  }

  WeightPyramid weights_of(std::int64_t length, int worker) const {
    return {weight_pyramids_[worker], sweep_.weight.size, plan_.points, length};
  }

  /// The worker's table number `which`, set to 0, step, 2 * step, ...
  const std::int64_t* multiples(int worker, int which, std::int64_t step) const {
    std::int64_t* const table = tables_[worker] + which * table_length();
    for (std::int64_t i = 0, length = table_length(); i < length; ++i) table[i] = i * step;
    return table;
  }

  // ---- The work

  void transform_row(const Block& block, std::int64_t row, int worker) const {
    const std::int64_t width = packing_.width(block);
    const std::int64_t matrix = block.rows * width;
    const WeightPyramid weights = weights_of(width, worker);
    float* kept = points_[worker] + block.offset * points() + row * width;
    weights.along_d(taps_ + block.offset * packing_.taps() + row * width, matrix).forward(weight_transforms_[0]);
    for (std::int64_t d = 0; d < plan_.points.d; ++d) {
      weights.along_h(d).forward(weight_transforms_[1]);
      for (std::int64_t h = 0; h < plan_.points.h; ++h, kept += plan_.points.w * matrix) {
        weights.along_w(h, kept, matrix).forward(weight_transforms_[2]);
      }
    }
  }

  void sweep_brick(const Brick& brick, const Block& block, Lookahead& ahead, int worker) const {
    const Pyramid source = source_of(brick, block, worker);
    const Pyramid target = target_of(brick, block, worker);
    const std::int64_t width = packing_.width(block);
    const std::int64_t matrix = block.rows * width;
    const WeightPyramid weights = weights_of(plan_.keeps_points ? 0 : matrix, worker);
    const bool is_kept = plan_.keeps_points;
    Product product = {.a = sources_.tiles[worker],
                       .a_rows = multiples(worker, 0, packing_.whole_vectors(block.rows)),
                       .a_columns = multiples(worker, 1, 1),
                       .b = points_[worker] + (is_kept ? block.offset * points() : 0),
                       .b_step = width,
                       .c = targets_.tiles[worker],
                       .c_rows = multiples(worker, 2, width),
                       .rows = brick.tiles().product(),
                       .depth = block.rows,
                       .width = width,
                       .repeats = plan_.points.w,
                       .a_next = sources_.sizes.tile,
                       .b_next = matrix,
                       .c_next = targets_.sizes.tile,
                       .ahead = &ahead};

    for (std::int64_t sheet = 0; sheet < brick.tiles().d; ++sheet) source.load(sheet, brick.source_box(sheet));
    if (!is_kept) weights.along_d(taps_ + block.offset * packing_.taps(), matrix).forward(weight_transforms_[0]);
    for (std::int64_t d = 0; d < plan_.points.d; ++d) {
      source.to_strips(d);
      if (!is_kept) weights.along_h(d).forward(weight_transforms_[1]);
      for (std::int64_t h = 0; h < plan_.points.h; ++h) {
        source.to_tiles(h);
        if (!is_kept) weights.along_w(h, points_[worker], matrix).forward(weight_transforms_[2]);
        multiply(product);
        if (is_kept) product.b += plan_.points.w * matrix;
        target.from_tiles(h);
      }
      target.from_strips(d);
    }
    std::array<float, widest_block> room;
    const float* const bias = packing_.bias(block, room);
    for (std::int64_t sheet = 0; sheet < brick.tiles().d; ++sheet)
      target.store(sheet, brick.target_box(sheet), job_, bias);
  }

  /// Adds a brick to a partial sum. The last one also transforms the sum back, while each piece is in the cache.
  void sum_brick(std::int64_t index, std::int64_t part, const Block& block, float* sum_points, int worker) const {
    const Brick brick = brick_at(index);
    const bool is_last = index + 1 == plan_.parts.begin(part + 1);
    Lookahead ahead(points());
    if (!is_last) {
      expect_sources(ahead, brick_at(index + 1), block);
      expect_targets(ahead, brick_at(index + 1), block);
    }
    const Pyramid source = source_of(brick, block, worker);
    const Pyramid target = target_of(brick, block, worker);
    const std::int64_t width = packing_.width(block);
    const std::int64_t matrix = block.rows * width;
    const WeightPyramid sums = weights_of(matrix, worker);
    Product product = {.a = sources_.tiles[worker],
                       .a_rows = multiples(worker, 0, 1),
                       .a_columns = multiples(worker, 1, packing_.whole_vectors(block.rows)),
                       .b = targets_.tiles[worker],
                       .b_step = width,
                       .c = sum_points,
                       .c_rows = multiples(worker, 2, width),
                       .rows = block.rows,
                       .depth = brick.tiles().product(),
                       .width = width,
                       .add = index > plan_.parts.begin(part),
                       .repeats = plan_.points.w,
                       .a_next = sources_.sizes.tile,
                       .b_next = targets_.sizes.tile,
                       .c_next = matrix,
                       .ahead = &ahead};

    for (std::int64_t sheet = 0; sheet < brick.tiles().d; ++sheet) {
      source.load(sheet, brick.source_box(sheet));
      target.load(sheet, brick.target_box(sheet));
    }
    for (std::int64_t d = 0; d < plan_.points.d; ++d) {
      source.to_strips(d);
      target.to_strips(d);
      for (std::int64_t h = 0; h < plan_.points.h; ++h) {
        source.to_tiles(h);
        target.to_tiles(h);
        multiply(product);
        if (is_last) sums.along_w(h, product.c, matrix).backward(weight_transforms_[2]);
        if (plan_.keeps_points) product.c += plan_.points.w * matrix;
      }
      if (is_last) sums.along_h(d).backward(weight_transforms_[1]);
    }
    float* const taps = taps_ + part * packing_.floats() + block.offset * packing_.taps();
    if (is_last) sums.along_d(taps, matrix).backward(weight_transforms_[0]);
  }

  const Job<float>& job_;
  const WinogradPlan& plan_;
  Sweep<float> sweep_;
  const Wiring& wiring_;
  Grid grid_;
  Packing packing_;
  Transforms source_transforms_;
  Transforms target_transforms_;
  Transforms weight_transforms_;

  Pyramids sources_;
  Pyramids targets_;
  PerWorker<std::int64_t> tables_;
  PerWorker<float> weight_pyramids_;
  float* taps_;              // the packed weights, or each partial sum of their gradient
  PerWorker<float> points_;  // the same, transformed. Weights that are kept are one buffer for all workers.
};

}  // namespace

void winograd(const Job<float>& job, const WinogradPlan& plan, Workspace& workspace) {
  const Winograd algorithm(job, plan, workspace);
  if (workspace.is_measuring()) return;
  job.pass == Pass::WeightGrad ? algorithm.weight_gradient() : algorithm.sweep();
}

}  // namespace voxgrad::kernels
