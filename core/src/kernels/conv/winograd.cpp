// Winograd's algorithm in three dimensions is the 1-D one nested three deep. At the bottom, each "multiplication" is
// over all channels and all of a brick's tiles, and so is a matrix product, one for each point p:
//
//   target[p] [tile][target channel]  =  source[p] [tile][source channel]  *  weights[p] [source channel][target channel]
//   dweights[p]                      +=  source[p]'s transpose  *  dy[p]
//
// With tiles of 4x4x4 and a 3x3x3 kernel that is 216 products for 64 voxels, where the definition takes 1728.
// A block's transformed weights are [point][row][width], in the order in which a brick reads them.
#include <numeric>

#include "kernels/conv/algorithms.hpp"
#include "kernels/conv/grid.hpp"
#include "kernels/conv/packing.hpp"
#include "kernels/conv/winograd_plan.hpp"
#include "kernels/conv/winograd_pyramid.hpp"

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

    const Int3 tiles = plan.largest_brick();
    const std::int64_t pitch = packing_.whole_vectors(wiring_.most_sources);
    const std::int64_t width = packing_.whole_vectors(wiring_.most_targets);
    PyramidSizes source = PyramidSizes::of(tiles, grid_.source_extent(sheet_cells(tiles)), pitch);
    PyramidSizes target = PyramidSizes::of(tiles, grid_.target_extent(sheet_cells(tiles)), width);
    if (!is_gradient) {  // a result takes the place of the slab or strip that it came from
      source.slab = target.slab = std::max(source.slab, target.slab);
      source.strip = target.strip = std::max(source.strip, target.strip);
    }
    sources_ = take_pyramids(source, workspace, nullptr);
    targets_ = take_pyramids(target, workspace, is_gradient ? nullptr : &sources_);
    tables_ = workspace.take_each<std::int64_t>(job.threads, 3 * table_length());
    weight_stages_ = workspace.take_each<float>(job.threads, 3 * points() * width);
    if (is_gradient) {
      weights_ = workspace.take<float>(plan.parts.parts * packing_.floats());
      sums_ = workspace.take_each<float>(job.threads, points() * wiring_.most_sources * width);
    } else {
      weights_ = workspace.take<float>(points() * wiring_.floats_per_tap);
    }
  }

  void sweep() const {
    packing_.for_each_row([&](const Block& block, std::int64_t row, int worker) { transform_weights(block, row, worker); });
    parallel_for(plan_.parts.total * blocks(), job_.threads, [&](std::int64_t task, int worker) {
      sweep_brick(brick_at(task / blocks()), wiring_.blocks[task % blocks()], worker);
    });
  }

  /// The sum over tiles is taken among the points, and transformed back only once for each partial sum.
  void weight_gradient() const {
    parallel_for(plan_.parts.parts * blocks(), job_.threads, [&](std::int64_t task, int worker) {
      const std::int64_t part = task / blocks();
      const Block& block = wiring_.blocks[task % blocks()];
      for (std::int64_t index = plan_.parts.begin(part); index < plan_.parts.begin(part + 1); ++index) {
        sum_brick(brick_at(index), block, /*add=*/index > plan_.parts.begin(part), worker);
      }
      for (std::int64_t row = 0; row < block.rows; ++row) transform_sums(block, row, part, worker);
    });
    packing_.finish_gradient(weights_, plan_.parts.parts);
  }

 private:
  struct Brick {
    Int3 first;  // sheet, and tile along H and W
    Int3 tiles;
  };

  struct Pyramids {
    PyramidSizes sizes;
    PerWorker<float> rows, slabs, strips, tiles;

    PyramidBuffers operator[](int worker) const {
      return {sizes, rows[worker], slabs[worker], strips[worker], tiles[worker]};
    }
  };

  // ---- Sizes and places

  std::int64_t blocks() const { return std::ssize(wiring_.blocks); }
  std::int64_t points() const { return plan_.points.product(); }
  std::int64_t table_length() const { return std::max(plan_.largest_brick().product(), wiring_.most_sources); }
  Int3 sheet_cells(Int3 tiles) const { return {plan_.cells.d, tiles.h * plan_.cells.h, tiles.w * plan_.cells.w}; }

  Pyramid::Transforms transforms(Transform kind) const {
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

  Brick brick_at(std::int64_t index) const {
    const Int3 place = position_in({plan_.bricks[0].parts, plan_.bricks[1].parts, plan_.bricks[2].parts}, index);
    Brick brick;
    for (int i = 0; i < 3; ++i) {
      brick.first[i] = plan_.bricks[i].begin(place[i]);
      brick.tiles[i] = plan_.bricks[i].length(place[i]);
    }
    return brick;
  }

  /// Calls `body(sheet within the brick, source box, target box)`.
  template <class Body>
  void for_each_sheet(const Brick& brick, const Body& body) const {
    const Int3 cells = sheet_cells(brick.tiles);
    for (std::int64_t sheet = 0; sheet < brick.tiles.d; ++sheet) {
      const std::int64_t volume = (brick.first.d + sheet) / plan_.tiles.d;
      const Int3 first = {(brick.first.d + sheet) % plan_.tiles.d * plan_.cells.d, brick.first.h * plan_.cells.h,
                          brick.first.w * plan_.cells.w};
      body(sheet, grid_.source_box(volume, first, cells), grid_.target_box(volume, first, cells));
    }
  }

  Pyramid source_of(const Brick& brick, const Block& block, int worker) const {
    return {sources_[worker],
            source_transforms_,
            packing_.sources(block, packing_.whole_vectors(block.rows)),
            brick.tiles,
            grid_.source_extent(sheet_cells(brick.tiles)),
            {0, plan_.cells.h * grid_.axes[1].down, plan_.cells.w * grid_.axes[2].down}};
  }

  Pyramid target_of(const Brick& brick, const Block& block, int worker) const {
    return {targets_[worker],
            target_transforms_,
            packing_.targets(block),
            brick.tiles,
            grid_.target_extent(sheet_cells(brick.tiles)),
            grid_.target_extent(plan_.cells)};
  }

  /// The worker's table number `which`, set to 0, step, 2 * step, ...
  const std::int64_t* multiples(int worker, int which, std::int64_t step) const {
    std::int64_t* const table = tables_[worker] + which * table_length();
    for (std::int64_t i = 0, length = table_length(); i < length; ++i) table[i] = i * step;
    return table;
  }

  // ---- The work on a brick

  void sweep_brick(const Brick& brick, const Block& block, int worker) const {
    const Pyramid source = source_of(brick, block, worker);
    const Pyramid target = target_of(brick, block, worker);
    const std::int64_t width = packing_.width(block);
    Product product = {.a = sources_.tiles[worker],
                       .a_rows = multiples(worker, 0, packing_.whole_vectors(block.rows)),
                       .a_columns = multiples(worker, 1, 1),
                       .b = weights_ + block.offset * points(),
                       .b_step = width,
                       .c = targets_.tiles[worker],
                       .c_rows = multiples(worker, 2, width),
                       .rows = brick.tiles.product(),
                       .depth = block.rows,
                       .width = width,
                       .repeats = plan_.points.w,
                       .a_next = sources_.sizes.tile,
                       .b_next = block.rows * width,
                       .c_next = targets_.sizes.tile};

    for_each_sheet(brick, [&](std::int64_t sheet, const Box& from, const Box& /*to*/) { source.load(sheet, from); });
    for (std::int64_t d = 0; d < plan_.points.d; ++d) {
      source.to_strips(d);
      for (std::int64_t h = 0; h < plan_.points.h; ++h) {
        source.to_tiles(h);
        multiply(product);
        product.b += product.repeats * product.b_next;
        target.from_tiles(h);
      }
      target.from_strips(d);
    }
    const auto bias = packing_.bias(block);
    for_each_sheet(brick, [&](std::int64_t sheet, const Box& /*from*/, const Box& to) {
      target.store(sheet, to, job_, bias.data());
    });
  }

  void sum_brick(const Brick& brick, const Block& block, bool add, int worker) const {
    const Pyramid x = source_of(brick, block, worker);
    const Pyramid dy = target_of(brick, block, worker);
    const std::int64_t width = packing_.width(block);
    Product product = {.a = sources_.tiles[worker],
                       .a_rows = multiples(worker, 0, 1),
                       .a_columns = multiples(worker, 1, packing_.whole_vectors(block.rows)),
                       .b = targets_.tiles[worker],
                       .b_step = width,
                       .c = sums_[worker],
                       .c_rows = multiples(worker, 2, width),
                       .rows = block.rows,
                       .depth = brick.tiles.product(),
                       .width = width,
                       .add = add,
                       .repeats = plan_.points.w,
                       .a_next = sources_.sizes.tile,
                       .b_next = targets_.sizes.tile,
                       .c_next = block.rows * width};

    for_each_sheet(brick, [&](std::int64_t sheet, const Box& x_box, const Box& dy_box) {
      x.load(sheet, x_box);
      dy.load(sheet, dy_box);
    });
    for (std::int64_t d = 0; d < plan_.points.d; ++d) {
      x.to_strips(d);
      dy.to_strips(d);
      for (std::int64_t h = 0; h < plan_.points.h; ++h) {
        x.to_tiles(h);
        dy.to_tiles(h);
        multiply(product);
        product.c += product.repeats * product.c_next;
      }
    }
  }

  // ---- The work on a row of weights

  /// The three steps between a row's taps and its points, each `step` apart:
  /// [kd][kh][kw] - [point d][kh][kw] - [point d][point h][kw] - [point d][point h][point w]
  std::array<Stage, 3> weight_stages(const Block& block, float* taps, std::int64_t tap_step, float* at_points,
                                     int worker) const {
    const Int3 k = sweep_.weight.size;
    const Int3 p = plan_.points;
    const std::int64_t width = packing_.width(block);
    const std::int64_t point_step = block.rows * width;
    const std::int64_t line = k.w * width;
    float* const first = weight_stages_[worker];
    float* const second = first + points() * width;
    return {Stage{{taps, k.h * k.w * tap_step, 0, tap_step}, {first, k.h * line, 0, width}, {1, k.h * k.w, width}},
            Stage{{first, line, 0, k.h * line}, {second, line, 0, p.h * line}, {1, p.d, line}},
            Stage{{second, width, 0, line}, {at_points, point_step, 0, p.w * point_step}, {1, p.d * p.h, width}}};
  }

  void transform_weights(const Block& block, std::int64_t row, int worker) const {
    const std::int64_t width = packing_.width(block);
    float* const taps = weight_stages_[worker] + 2 * points() * width;
    packing_.pack_row(block, row, taps, width);
    const auto stages = weight_stages(block, taps, width, weights_ + block.offset * points() + row * width, worker);
    for (int axis = 0; axis < 3; ++axis) stages[axis].forward(weight_transforms_[axis]);
  }

  void transform_sums(const Block& block, std::int64_t row, std::int64_t part, int worker) const {
    const std::int64_t width = packing_.width(block);
    float* const taps = weights_ + part * packing_.floats() + block.offset * packing_.taps() + row * width;
    const auto stages = weight_stages(block, taps, block.rows * width, sums_[worker] + row * width, worker);
    for (int axis = 2; axis >= 0; --axis) stages[axis].backward(weight_transforms_[axis]);
  }

  const Job<float>& job_;
  const WinogradPlan& plan_;
  Sweep<float> sweep_;
  const Wiring& wiring_;
  Grid grid_;
  Packing packing_;
  Pyramid::Transforms source_transforms_;
  Pyramid::Transforms target_transforms_;
  Pyramid::Transforms weight_transforms_;

  Pyramids sources_;
  Pyramids targets_;
  PerWorker<std::int64_t> tables_;
  PerWorker<float> weight_stages_;
  float* weights_;         // transformed; for the weight gradient, each partial sum as packed taps
  PerWorker<float> sums_;  // the partial sum that a worker is on, as points
};

}  // namespace

void winograd(const Job<float>& job, const WinogradPlan& plan, Workspace& workspace) {
  const Winograd algorithm(job, plan, workspace);
  if (workspace.is_measuring()) return;
  job.pass == Pass::WeightGrad ? algorithm.weight_gradient() : algorithm.sweep();
}

}  // namespace voxgrad::kernels
