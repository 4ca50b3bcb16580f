// Planning is a search for the lowest estimate, in two steps.
//
//   1. The schemes. Large tiles save the most multiplications, but they hang over the edges of small volumes, and they
//      make the weights many times larger. The schemes decide the bits of the result, so they are chosen by shape
//      alone.
//   2. The tasks. In the output and the input gradient they change no bit, so they can suit the number of threads. In
//      the weight gradient the tile blocks decide the order of additions, and only the channel blocks are free.
#include "kernels/conv/winograd/plan.hpp"

#include <algorithm>
#include <limits>
#include <mutex>
#include <utility>

#include "kernels/conv/winograd/estimate.hpp"
#include "kernels/conv/winograd/schemes.hpp"

namespace voxgrad::kernels {
namespace {

/// Keeps the plan with the lowest score of those that it is shown.
struct Cheapest {
  void consider(const WinogradPlan& candidate, double candidate_score) {
    if (candidate_score >= score) return;
    plan = candidate;
    score = candidate_score;
  }

  WinogradPlan plan;
  double score = std::numeric_limits<double>::infinity();
};

/// Cuts into tile blocks of at most `size` planes and tiles.
Partition3 cut_at(const WinogradSizes& sizes, const WinogradPlan& plan, Int3 size) {
  return {{Partition::at_most(sizes.grid.subgrids * plan.tiles.d, size.d), Partition::at_most(plan.tiles.h, size.h),
           Partition::at_most(plan.tiles.w, size.w)}};
}

/// The plan with the narrowing of its channel blocks that is best for this many threads.
Cheapest with_best_limits(const WinogradSizes& sizes, WinogradPlan plan, int threads) {
  Cheapest cheapest;
  plan.limits = {};
  cheapest.consider(plan, estimate_cycles(sizes, plan, threads));
  for (std::int64_t limit = widest_block / 2; limit >= std::max<std::int64_t>(sizes.lanes, 8); limit /= 2) {
    if (sizes.blocks_per_task > 1) break;
    plan.limits.dests = limit;
    if (limit < sizes.blocks.most_dests) cheapest.consider(plan, estimate_cycles(sizes, plan, threads));
    if (!sizes.is_gradient || limit >= sizes.blocks.most_sources || limit < line_floats) continue;
    plan.limits.sources = limit;
    cheapest.consider(plan, estimate_cycles(sizes, plan, threads));
  }
  return cheapest;
}

// ---- Step 1

/// A quick estimate for one choice of schemes: tile blocks as large as the cache allows, with long rows.
double rough_cycles(const WinogradSizes& sizes, WinogradPlan plan) {
  double least = std::numeric_limits<double>::infinity();
  for (const bool stores_points : {true, false}) {
    plan.stores_points = stores_points;
    const std::int64_t room = most_tiles(sizes, plan);
    const std::int64_t w = Partition::at_most(plan.tiles.w, plan.tiles.h > 1 ? room / 2 : room).longest();
    const std::int64_t h = Partition::at_most(plan.tiles.h, room / w).longest();
    plan.cut = cut_at(sizes, plan, {room / w / h, h, w});
    plan.partial_sums = stores_points ? std::min<std::int64_t>(plan.cut.pieces(), 4) : plan.cut.pieces();
    least = std::min(least, with_best_limits(sizes, plan, /*threads=*/1).score);
  }
  // Seven or eight points round worse than six, so they must be clearly faster to be chosen.
  for (int axis = 0; axis < 3; ++axis) least *= plan.points[axis] == 7 || plan.points[axis] == 8 ? 1.05 : 1;
  return least;
}

std::optional<WinogradPlan> with_best_schemes(WinogradSizes sizes, const std::optional<SchemeChoice>& forced) {
  sizes.keeps_weights = false;  // prediction has the same bits as training
  Cheapest cheapest;
  WinogradPlan plan;
  const auto for_each_scheme = [&](int axis, const auto& body) {
    for (int index = 0; index < std::ssize(schemes); ++index) {
      if (!schemes[index].serves(sizes.grid.axes[axis]) || (forced && (*forced)[axis] != index)) continue;
      plan.schemes[axis] = index;
      plan.cells[axis] = schemes[index].cells;
      plan.points[axis] = schemes[index].points();
      plan.tiles[axis] = divide_up(sizes.grid.cells[axis], plan.cells[axis]);
      body();
    }
  };
  for_each_scheme(0, [&] {
    for_each_scheme(1, [&] {
      for_each_scheme(2, [&] {
        const std::array points = {plan.points.d, plan.points.h, plan.points.w};
        if (!forced && std::ranges::count(points, 8) > 0 && std::ranges::min(points) > 1) return;  // see `schemes`
        plan.cycles = rough_cycles(sizes, plan);
        cheapest.consider(plan, plan.cycles);
      });
    });
  });
  if (cheapest.plan.cycles == 0) return std::nullopt;
  return cheapest.plan;
}

// ---- Step 2

/// Calls `body(plan)` with tile blocks of many shapes that suit the cache.
template <class Body>
void for_each_cut(const WinogradSizes& sizes, WinogradPlan plan, const Body& body) {
  const std::int64_t room = most_tiles(sizes, plan);
  const Int3 all = {sizes.grid.subgrids * plan.tiles.d, plan.tiles.h, plan.tiles.w};
  // The next shorter length into which an axis can be cut, in steps of about a third.
  const auto shorter = [&](int axis, std::int64_t length) {
    return length == 1 ? 0 : Partition::at_most(all[axis], length * 3 / 4).longest();
  };
  const auto longest = [&](int axis, std::int64_t limit) { return Partition::at_most(all[axis], limit).longest(); };
  for (std::int64_t w = longest(2, room); w > 0; w = shorter(2, w)) {
    for (std::int64_t h = longest(1, room / w); h > 0; h = shorter(1, h)) {
      for (std::int64_t planes = longest(0, room / w / h); planes > 0; planes = shorter(0, planes)) {
        plan.cut = cut_at(sizes, plan, {planes, h, w});
        body(plan);
      }
    }
  }
}

/// One cut of a weight gradient has to serve every machine. It is judged by the processor time that it takes on a few
/// cores, with a smaller say for that on many.
double score_for_any_threads(const WinogradSizes& sizes, const WinogradPlan& plan) {
  double score = 0;
  for (const auto& [threads, weight] : {std::pair{2, 1.0}, {16, 0.4}, {24, 0.05}}) {
    score += weight * threads * with_best_limits(sizes, plan, threads).score;
  }
  return score;
}

WinogradPlan with_best_tasks(const WinogradSizes& sizes, WinogradPlan plan) {
  // Reading kept points, even from main memory, beats making them again. If they are too many, the taps are kept.
  const std::int64_t point_bytes = plan.points.product() * sizes.blocks.floats_per_tap * sizeof(float);
  Cheapest cheapest;
  for (const bool stores_points : {true, false}) {
    if (sizes.keeps_weights && stores_points != (point_bytes <= largest_kept_weights)) continue;
    plan.stores_points = stores_points;
    for_each_cut(sizes, plan, [&](WinogradPlan cut) {
      const std::int64_t blocks = cut.cut.pieces();
      if (!sizes.is_gradient) {
        cheapest.consider(cut, with_best_limits(sizes, cut, sizes.threads).score);
      } else if (!stores_points) {  // each tile block is a partial sum of its own
        cut.partial_sums = blocks;
        if (blocks <= most_partial_sums) cheapest.consider(cut, score_for_any_threads(sizes, cut));
      } else if (4 * cut.cut.largest().product() >= tiles_to_repay_sums || blocks > most_partial_sums) {
        for (cut.partial_sums = 1; cut.partial_sums < blocks && cut.partial_sums <= most_partial_sums;
             cut.partial_sums *= 2) {
          cheapest.consider(cut, score_for_any_threads(sizes, cut));
        }
      }
    });
  }
  return with_best_limits(sizes, cheapest.plan, sizes.threads).plan;
}

std::optional<WinogradPlan> search(const WinogradSizes& sizes, const std::optional<SchemeChoice>& forced) {
  const std::optional<WinogradPlan> plan = with_best_schemes(sizes, forced);
  return plan ? std::optional(with_best_tasks(sizes, *plan)) : std::nullopt;
}

/// The search takes longer than a small layer does, and a network asks for the same plans in every step.
class RecentPlans {
 public:
  std::optional<WinogradPlan> find_or_search(const WinogradSizes& sizes) {
    const std::unique_lock lock(mutex_, std::try_to_lock);  // never waits, not even in the child of a fork
    if (!lock) return search(sizes, {});
    const std::uint32_t digest = digest_of(sizes);
    for (std::size_t i = 0; i < std::min(added_, capacity); ++i) {
      if (digests_[i] == digest && entries_[i].first == sizes) return entries_[i].second;
    }
    const std::size_t oldest = added_++ % capacity;
    digests_[oldest] = digest;
    entries_[oldest] = {sizes, search(sizes, {})};
    return entries_[oldest].second;
  }

 private:
  static constexpr std::size_t capacity = 512;

  /// A number that most different sizes differ in, so that looking one up touches little memory.
  static std::uint32_t digest_of(const WinogradSizes& sizes) {
    const std::int64_t channels = sizes.blocks.sources * 4099 + sizes.blocks.dests;
    return (channels * 8191 + sizes.grid.cells.product()) * 512 + sizes.threads * 2 + (sizes.is_gradient ? 1 : 0);
  }

  std::mutex mutex_;
  std::array<std::uint32_t, capacity> digests_ = {};
  std::array<std::pair<WinogradSizes, std::optional<WinogradPlan>>, capacity> entries_;
  std::size_t added_ = 0;
};

}  // namespace

std::int64_t blocks_per_task(const ChannelBlocks& blocks) {
  const BlockTotals& totals = blocks.totals();
  const std::int64_t widest = round_up(std::max(totals.most_sources, totals.most_dests), line_floats);
  return blocks.is_reordered() ? std::max<std::int64_t>(widest_block / widest, 1) : 1;
}

Problem<float> turned_for_winograd(const Problem<float>& problem) {
  Problem<float> turned = problem;
  PlainConv& conv = turned.conv;
  if (conv.x_size.d > 1 || conv.y_size.d > 1 || conv.kernel.d > 1) return turned;
  for (Int3* sizes : {&conv.x_size, &conv.y_size, &conv.kernel, &conv.stride, &conv.dilation, &conv.pad}) {
    std::swap(sizes->d, sizes->h);
  }
  for (View<float>* view : {&turned.x, &turned.y, &turned.weight}) *view = view->with_axes_swapped(0, 1);
  return turned;
}

std::optional<WinogradPlan> plan_winograd(const Problem<float>& problem, const std::optional<SchemeChoice>& forced) {
  if (problem.conv.is_depthwise()) return std::nullopt;
  const Problem<float> turned = turned_for_winograd(problem);
  const ChannelBlocks blocks(turned);
  WinogradSizes sizes = {.grid = Grid(Correlation<float>(turned, blocks.from_y())),
                         .blocks = blocks.totals(),
                         .blocks_per_task = blocks_per_task(blocks),
                         .lanes = blocks.lanes(),
                         .source_lanes = blocks.source_lanes(),
                         .is_gradient = problem.pass == Pass::WeightGrad,
                         .keeps_weights = problem.keeps_weights,
                         .threads = problem.threads};
  sizes.grid.subgrids = std::max<std::int64_t>(sizes.grid.subgrids, 1);  // an empty batch never runs its plan
  static RecentPlans recent;
  return forced ? search(sizes, forced) : recent.find_or_search(sizes);
}

}  // namespace voxgrad::kernels
