// Large tiles save the most multiplications, but they hang over the edges of small volumes, and they blow the weights
// up eightfold. So every combination of schemes is estimated, in cycles of one core, and the cheapest is taken.
#include "kernels/conv/winograd/plan.hpp"

#include "kernels/conv/gemm/microkernel.hpp"
#include "kernels/conv/winograd/schemes.hpp"

namespace voxgrad::kernels {
namespace {

// Cycles for one vector, fitted to timings of single layers.
constexpr double multiply_cycles = 0.55;
constexpr double store_cycles = 2;  // of a finished sum, or of a transform's result
constexpr double copy_cycles = 2;   // between a tensor and a packed buffer

/// Reading or writing a vector of a buffer of this many, on top of the work that is done with it.
double stream_cycles(double vectors) {
  const double floats = vectors * vector_lanes();
  return floats <= brick_floats ? 0 : floats <= shared_cache_floats ? 1 : 4;
}

/// The blocks' sizes, added up, in vectors.
struct Work {
  explicit Work(const Wiring& wiring) {
    const std::int64_t lanes = vector_lanes();
    for (const Block& block : wiring.blocks) {
      sources += divide_up(block.sources.count, lanes);
      targets += divide_up(block.targets.count, lanes);
      weights += block.rows * divide_up(block.targets.count, lanes);
    }
  }

  double sources = 0;
  double targets = 0;
  double weights = 0;  // for one tap
};

/// Small bricks fit the L2 cache and share transformed weights; large ones transform the weights for themselves.
void cut_into_bricks(WinogradPlan& plan, const Grid& grid, const Sweep<float>& sweep, bool large, int threads) {
  const Wiring& wiring = sweep.wiring;
  const std::int64_t lanes = vector_lanes();
  const std::int64_t sheets = grid.volumes * plan.tiles.d;
  const std::int64_t tiles = sheets * plan.tiles.h * plan.tiles.w;
  const std::int64_t widest = round_up(std::max(wiring.most_sources, wiring.most_targets), widest_vector);
  const bool is_reordered = !wiring.source_order.empty() || !wiring.target_order.empty();
  plan.bundles = Split::at_most(std::ssize(wiring.blocks), is_reordered ? widest_block / widest : 1);
  const std::int64_t bundles = plan.bundles.parts;

  // What one more tile adds to the slabs. In the source, tiles overlap, and a brick has two or more along H.
  const Int3 source = {1, grid.axes[1].span(2 * plan.cells.h) / 2, plan.cells.w * grid.axes[2].down};
  const Int3 target = grid.target_extent(plan.cells);
  const std::int64_t source_floats = plan.points.d * source.h * source.w * round_up(wiring.most_sources, lanes);
  const std::int64_t target_floats = plan.points.d * target.h * target.w * round_up(wiring.most_targets, lanes);
  const bool is_gradient = sweep.job.pass == Pass::WeightGrad;
  const std::int64_t fitting =
      brick_floats / (is_gradient ? source_floats + target_floats : std::max(source_floats, target_floats));
  const std::int64_t allowed = is_gradient ? gradient_brick_tiles_allowed : brick_tiles_allowed;
  std::int64_t room = large ? large_brick_tiles : std::max(allowed, std::min(fitting, tiles * bundles / tasks_wanted));
  room = std::min(room, divide_up(tiles, divide_up(threads, bundles)));

  // Long rows first, since they stream from memory best, but not so long that there is only one.
  plan.bricks[2] = Split::at_most(plan.tiles.w, plan.tiles.h > 1 ? std::max<std::int64_t>(room / 2, 1) : room);
  plan.bricks[1] = Split::at_most(plan.tiles.h, room / plan.bricks[2].longest());
  plan.bricks[0] = Split::at_most(sheets, room / plan.bricks[2].longest() / plan.bricks[1].longest());
  const auto count = [&] { return plan.bricks[0].parts * plan.bricks[1].parts * plan.bricks[2].parts; };
  // With a few bricks, an odd one out would keep the other threads waiting.
  for (Split& split : plan.bricks) {
    if (count() > 1 && count() < tasks_wanted / 2 && count() % 2 == 1 && split.parts < split.total) ++split.parts;
  }
  plan.parts = partial_sums(count(), tiles, bundles);
  plan.keeps_points = is_gradient ? plan.parts.total > plan.parts.parts : !large;
}

/// Vectors stored while one tile goes between `voxels` and `points`, axis by axis, in either direction.
double transform_size(Int3 voxels, Int3 points) {
  return points.d * voxels.h * voxels.w + points.d * points.h * voxels.w + points.product();
}

double estimate(const WinogradPlan& plan, const Grid& grid, const Sweep<float>& sweep, const Work& work) {
  const bool is_gradient = sweep.job.pass == Pass::WeightGrad;
  const double tiles = static_cast<double>(grid.volumes) * plan.tiles.product();
  const Int3 source = grid.source_extent(plan.cells);
  // Overlapping tiles share the first transforms, so a tile pays for little more than its own voxels.
  const Int3 own_source = {source.d, plan.cells.h * grid.axes[1].down + 1, plan.cells.w * grid.axes[2].down};
  const Int3 target = grid.target_extent(plan.cells);
  const double weights = plan.points.product() * work.weights;

  const double per_tile =
      weights * multiply_cycles + plan.points.product() * work.targets * store_cycles +
      work.sources * (store_cycles * transform_size(own_source, plan.points) + copy_cycles * own_source.product()) +
      work.targets * (store_cycles * transform_size(target, plan.points) + copy_cycles * target.product());
  const double weight_transform = store_cycles * transform_size(sweep.weight.size, plan.points) * work.weights;
  const double bricks = plan.parts.total;
  const double spill = plan.largest_brick().product() > gradient_brick_tiles_allowed ? 1.05 : 1;  // out of L2
  if (is_gradient) {
    const double stream = plan.keeps_points ? 2 * stream_cycles(2 * weights / std::ssize(sweep.wiring.blocks)) : 0;
    return spill * tiles * per_tile + plan.parts.parts * weight_transform + bricks * weights * (store_cycles + stream);
  }
  if (!plan.keeps_points) return spill * tiles * per_tile + bricks * weight_transform;
  return tiles * per_tile + weight_transform + (bricks + 2) * weights * stream_cycles(weights);
}

/// Seven points round worse than six, so they must be clearly faster to be chosen.
double handicap(const WinogradPlan& plan) {
  double factor = 1;
  for (const int index : plan.schemes) factor *= schemes[index].points() == 7 ? 1.05 : 1;
  return factor;
}

}  // namespace

std::optional<WinogradPlan> plan_winograd(const Job<float>& job) {
  const Sweep<float> sweep(job);
  if (sweep.wiring.depthwise) return std::nullopt;
  const Grid grid(sweep);
  const Work work(sweep.wiring);

  std::optional<WinogradPlan> best;
  WinogradPlan plan;
  const auto for_each_scheme = [&](int axis, const auto& body) {
    for (int index = 0; index < std::ssize(schemes); ++index) {
      if (!schemes[index].serves(grid.axes[axis])) continue;
      plan.schemes[axis] = index;
      plan.cells[axis] = schemes[index].cells;
      plan.points[axis] = schemes[index].points();
      plan.tiles[axis] = divide_up(grid.cells[axis], plan.cells[axis]);
      body();
    }
  };
  for_each_scheme(0, [&] {
    for_each_scheme(1, [&] {
      for_each_scheme(2, [&] {
        // The choice changes bits, so it is made for two threads however many there are.
        for (const bool large : {false, true}) {
          if (grid.volumes > 0) cut_into_bricks(plan, grid, sweep, large, /*threads=*/2);
          plan.cycles = estimate(plan, grid, sweep, work) * handicap(plan);
          if (!best || plan.cycles < best->cycles) best = plan;
        }
      });
    });
  });
  // Bricks change no bit of an output or an input gradient, so there they may suit the real number of threads.
  if (best && job.pass != Pass::WeightGrad && grid.volumes > 0 && job.threads > 2) {
    cut_into_bricks(*best, grid, sweep, !best->keeps_points, job.threads);
  }
  return best;
}

double direct_cycles(const Job<float>& job) {
  const Sweep<float> sweep(job);
  const Grid grid(sweep);
  const Work work(sweep.wiring);
  const double halo = 1.5;  // a patch over its tile
  const double read = halo * grid.axes[0].down * grid.axes[1].down * grid.axes[2].down;
  const double per_cell = job.conv.kernel.product() * work.weights * multiply_cycles +
                          copy_cycles * read * work.sources +
                          (copy_cycles + store_cycles) * grid.phases().product() * work.targets;
  return per_cell * grid.volumes * grid.cells.product();
}

}  // namespace voxgrad::kernels
