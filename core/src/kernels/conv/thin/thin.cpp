#include "kernels/conv/thin/thin.hpp"

#include <algorithm>
#include <functional>
#include <voxgrad/parallel.hpp>

#include "kernels/conv/thin/products.hpp"
#include "kernels/conv/thin/row_stages.hpp"
#include "kernels/conv/winograd/tile_block.hpp"
#include "kernels/conv/winograd/two_axes.hpp"

namespace voxgrad::kernels {
namespace {

class Thin {
 public:
  Thin(const Problem<float>& problem, const WinogradPlan& plan, Workspace& workspace)
      : problem_(problem),
        plan_(plan),
        correlation_(problem, problem.pass == Pass::InputGrad),
        grid_(correlation_, Grid::Rows::Whole),
        lanes_(plan.cells.w),
        depth_(along_w().kernel * correlation_.source.channels),
        matrix_(round_up(depth_ * correlation_.dest.channels, lanes_)) {
    const bool is_gradient = problem.pass == Pass::WeightGrad;
    source_transforms_ = transforms_of(plan, Transform::Input, lanes_);
    dest_transforms_ = transforms_of(plan, is_gradient ? Transform::OutputTransposed : Transform::Output, lanes_);
    weight_transforms_ = transforms_of(plan, is_gradient ? Transform::WeightTransposed : Transform::Weight, lanes_);
    lay_out_rows();
    for (std::int64_t tap = 0; tap < along_w().kernel; ++tap)
      even_depth_ += along_w().phase(tap) == 0 ? source_.channels : 0;

    const TileBlock largest(plan, grid_, 0);
    const Int3 read = largest.source_region(0).extent;
    const Int3 written = largest.dest_region(0).extent;
    const auto sheet = [](Int3 extent, const RowLayout& side) {
      return extent.d * std::max(extent.h, side.channels) * side.pitch;
    };
    packed_ = workspace.take_each<float>(std::max(sheet(read, source_), sheet(written, dest_)));
    source_after_d_ = workspace.take_each<float>(plan.points.d * source_.point_d_step);
    // On the way back, a result takes the place of the source that it came from.
    dest_after_d_ = is_gradient ? workspace.take_each<float>(plan.points.d * dest_.point_d_step) : source_after_d_;
    source_after_h_ = workspace.take_each<float>(source_floats());
    dest_after_h_ = workspace.take_each<float>(dest_floats());
    phases_ = workspace.take_each<float>(along_w().down > 1 ? source_floats() : along_w().up > 1 ? dest_floats() : 0);
    reads_ = workspace.take_each<std::int64_t>(depth_);

    weights_after_d_ = workspace.take_each<float>(plan.points.d * problem.conv.kernel.h * matrix_);
    taps_ = workspace.take<float>((is_gradient ? plan.partial_sums : 1) * tap_floats());
    points_ = is_gradient ? workspace.take_each<float>(point_floats())
                          : PerWorker<float>{workspace.take<float>(point_floats()), 0};
  }

  /// The output or the input gradient.
  void correlate() const {
    std::fill_n(taps_, tap_floats(), 0.0F);
    for_each_weight([&](float weight, std::int64_t place) { taps_[place] = weight; });
    const auto [along_d, along_h] = weight_stages(taps_, 0);
    along_d.forward(weight_transforms_[0]);
    along_h.forward(weight_transforms_[1]);

    const BlockEpilogue epilogue(correlation_);
    parallel_for(plan_.cut.pieces(), problem_.threads, [&](std::int64_t task, int worker) {
      const TileBlock next(plan_, grid_, std::min(task + 1, plan_.cut.pieces() - 1));
      correlate_block({plan_, grid_, task}, next, epilogue, worker);
    });
  }

  /// The sum over the tiles is taken among the points, and is transformed back once for each partial sum.
  void weight_gradient() const {
    const Partition parts = {plan_.cut.pieces(), plan_.partial_sums};
    parallel_for(parts.parts, problem_.threads, [&](std::int64_t part, int worker) {
      std::fill_n(points_[worker], point_floats(), 0.0F);
      for (std::int64_t index = parts.begin(part); index < parts.end(part); ++index)
        add_block({plan_, grid_, index}, worker);
      const auto [along_d, along_h] = weight_stages(taps_ + part * tap_floats(), worker);
      along_h.backward(weight_transforms_[1]);
      along_d.backward(weight_transforms_[0]);
    });
    for (std::int64_t part = 1; part < parts.parts; ++part) {
      std::transform(taps_, taps_ + tap_floats(), taps_ + part * tap_floats(), taps_, std::plus());
    }
    for_each_weight([&](float& gradient, std::int64_t place) { problem_.finish(gradient, taps_[place]); });
  }

 private:
  // ---- One tile block

  void correlate_block(const TileBlock& tiles, const TileBlock& next, const BlockEpilogue& epilogue, int worker) const {
    const RowStages source = source_stages(tiles, worker);
    const RowStages dest = dest_stages(tiles, worker);
    RowProduct product = prepare_product(tiles, worker);
    Prefetcher prefetcher(plan_.points.product() * tiles.tiles().product() * depth_ * dest_.channels);
    source_stages(next, worker).add_to(prefetcher);
    dest.add_to(prefetcher);
    product.prefetcher = &prefetcher;
    source.forward_d();
    for (std::int64_t d = 0; d < plan_.points.d; ++d) {
      for (std::int64_t first = 0; first < tiles.tiles().h; first += together_) {
        product.rows = std::min(together_, tiles.tiles().h - first);
        source.forward_h(d, first, product.rows);
        if (along_w().down > 1) split_phases(source_after_h_[worker], source_floats() / 2, phases_[worker]);
        multiply(product, points_[worker] + d * plan_.points.h * matrix_);
        if (along_w().up > 1) merge_phases(phases_[worker], dest_floats() / 2, dest_after_h_[worker]);
        dest.backward_h(d, first, product.rows);
      }
    }
    dest.backward_d(problem_, epilogue);
  }

  void add_block(const TileBlock& tiles, int worker) const {
    const RowStages source = source_stages(tiles, worker);
    const RowStages dest = dest_stages(tiles, worker);
    const RowProduct product = prepare_product(tiles, worker);
    source.forward_d();
    dest.forward_d();
    for (std::int64_t d = 0; d < plan_.points.d; ++d) {
      source.forward_h(d, 0, tiles.tiles().h);
      dest.forward_h(d, 0, tiles.tiles().h);
      if (along_w().down > 1) split_phases(source_after_h_[worker], source_floats() / 2, phases_[worker]);
      add_row_gradient(product, points_[worker] + d * plan_.points.h * matrix_);
    }
  }

  /// Where a stride of 2 runs from y to x, the even voxels take some of the taps, and the odd ones the others.
  void multiply(RowProduct product, const float* weights) const {
    product.depth = even_depth_;
    multiply_along_rows(product, weights);
    if (along_w().up == 1) return;
    product.depth = depth_ - even_depth_;
    product.reads += even_depth_;
    product.dest += dest_floats() / 2;
    multiply_along_rows(product, weights + even_depth_ * product.dests);
  }

  RowStages source_stages(const TileBlock& tiles, int worker) const {
    const RowBuffers buffers = {packed_[worker], source_after_d_[worker], source_after_h_[worker] + margin_};
    return {correlation_.source, tiles.source_region(0), source_, buffers, source_transforms_, lanes_};
  }
  RowStages dest_stages(const TileBlock& tiles, int worker) const {
    const RowBuffers buffers = {packed_[worker], dest_after_d_[worker], dest_after_h_[worker]};
    return {correlation_.dest, tiles.dest_region(0), dest_, buffers, dest_transforms_, lanes_};
  }

  /// Zeroes the padding between the source's rows, and lists where each tap and channel is read.
  RowProduct prepare_product(const TileBlock& tiles, int worker) const {
    std::fill_n(source_after_h_[worker], source_floats(), 0.0F);
    const GridAxis& w = along_w();
    const std::int64_t start = margin_ + std::min<std::int64_t>(tiles.source_region(0).origin.w, 0);
    for_each_read([&](std::int64_t k, std::int64_t channel, std::int64_t /*tap*/, std::int64_t shift) {
      const std::int64_t place = start + channel * source_.pitch + shift;
      reads_[worker][k] = w.down == 1 ? place : place % 2 * source_floats() / 2 + place / 2;
    });
    return {.source = (w.down > 1 ? phases_ : source_after_h_)[worker],
            .source_step = source_.channels * source_.pitch / w.down,
            .reads = reads_[worker],
            .depth = depth_,
            .dest = (w.up > 1 ? phases_ : dest_after_h_)[worker],
            .dests = dest_.channels,
            .dest_pitch = dest_.pitch / w.up,
            .rows = tiles.tiles().h,
            .vectors = tiles.tiles().w,
            .points = plan_.points.h,
            .source_next = source_.point_h_step / w.down,
            .weights_next = matrix_,
            .dest_next = dest_.point_h_step / w.up};
  }

  // ---- The weights: [kd][kh][matrix] as taps, and [point d][point h][matrix] as points

  /// Calls `body(k, source channel, tap along W, its shift)` for each row of a matrix. Those of one phase lie together.
  template <class Body>
  void for_each_read(const Body& body) const {
    for (std::int64_t k = 0, phase = 0; phase < along_w().up; ++phase) {
      for (std::int64_t tap = 0; tap < along_w().kernel; ++tap) {
        if (along_w().phase(tap) != phase) continue;
        const std::int64_t shift = along_w().shift(tap);
        for (std::int64_t channel = 0; channel < source_.channels; ++channel) body(k++, channel, tap, shift);
      }
    }
  }

  /// Calls `body(element of the weight, its place among the taps)`.
  template <class Body>
  void for_each_weight(const Body& body) const {
    const Int3 kernel = problem_.conv.kernel;
    for_each_read([&](std::int64_t k, std::int64_t channel, std::int64_t tap, std::int64_t /*shift*/) {
      for (std::int64_t dest = 0; dest < dest_.channels; ++dest) {
        float* const taps = correlation_.taps(channel, dest) + tap * correlation_.weight.step.w;
        for_each_in({kernel.d, kernel.h, 1}, [&](Int3 at) {
          body(taps[dot(at, correlation_.weight.step)], (at.d * kernel.h + at.h) * matrix_ + k * dest_.channels + dest);
        });
      }
    });
  }

  std::pair<Stage, Stage> weight_stages(float* taps, int worker) const {
    return plane_weight_stages(taps, weights_after_d_[worker], points_[worker], problem_.conv.kernel.h, plan_.points,
                               matrix_, lanes_);
  }

  // ---- Sizes

  void lay_out_rows() {
    const TileBlock largest(plan_, grid_, 0);
    const Region read = largest.source_region(0);
    const std::int64_t padding = std::max<std::int64_t>(-read.origin.w, 0);
    const std::int64_t voxels = std::min(correlation_.source.size.w, round_up(read.extent.w, lanes_));
    const std::int64_t reach = read.extent.w - (plan_.cut.parts().w == 1 ? padding : 0);
    margin_ = round_up(padding, 2 * line_floats);
    source_ = {correlation_.source.channels, round_up(std::max(voxels + padding, reach), lanes_ * along_w().down)};
    dest_ = {correlation_.dest.channels, largest.dest_region(0).extent.w};

    // Both sides give a cell along H the same room in after_d, so that a result only overwrites rows that are done.
    const auto row_of = [](const RowLayout& side) { return side.channels * side.pitch; };
    const GridAxis& h = grid_.axes[1];
    const bool is_gradient = problem_.pass == Pass::WeightGrad;
    const std::int64_t cell = round_up(std::max(row_of(source_) * h.down, row_of(dest_) * h.up), 2 * lanes_);
    source_.row_step = is_gradient ? row_of(source_) : cell / h.down;
    dest_.row_step = is_gradient ? row_of(dest_) : cell / h.up;
    source_.tile_step = plan_.cells.h * h.down * source_.row_step;
    dest_.tile_step = plan_.cells.h * h.up * dest_.row_step;
    const std::int64_t dest_plane = odd_lines(largest.tiles().h * dest_.tile_step);
    source_.point_d_step = std::max(odd_lines(read.extent.h * source_.row_step), is_gradient ? 0 : dest_plane);
    dest_.point_d_step = is_gradient ? dest_plane : source_.point_d_step;

    const std::int64_t fitting = l1_floats / (plan_.points.h * (row_of(source_) + row_of(dest_)));
    together_ = is_gradient ? largest.tiles().h : std::clamp<std::int64_t>(fitting, 1, largest.tiles().h);
    source_.point_h_step = along_w().down * odd_lines(together_ * row_of(source_) / along_w().down);
    dest_.point_h_step = along_w().up * odd_lines(together_ * row_of(dest_) / along_w().up);
  }

  const GridAxis& along_w() const { return grid_.axes[2]; }
  std::int64_t source_floats() const { return margin_ + plan_.points.h * source_.point_h_step; }
  std::int64_t dest_floats() const { return plan_.points.h * dest_.point_h_step; }
  std::int64_t tap_floats() const { return problem_.conv.kernel.d * problem_.conv.kernel.h * matrix_; }
  std::int64_t point_floats() const { return plan_.points.product() * matrix_; }

  const Problem<float>& problem_;
  const WinogradPlan& plan_;
  Correlation<float> correlation_;
  Grid grid_;
  std::int64_t lanes_;
  std::int64_t depth_;           // the taps along W times the source channels
  std::int64_t even_depth_ = 0;  // the part of it that serves phase 0
  std::int64_t matrix_;          // the floats of one point's weights, [depth][dest channel]
  Transforms source_transforms_;
  Transforms dest_transforms_;
  Transforms weight_transforms_;

  RowLayout source_;
  RowLayout dest_;
  std::int64_t margin_ = 0;    // the zeros in front of the source's first row in after_h
  std::int64_t together_ = 0;  // the tiles along H that after_h holds

  PerWorker<float> packed_, source_after_d_, dest_after_d_, source_after_h_, dest_after_h_;
  PerWorker<float> phases_;  // after_h of the strided side, with its even voxels apart from the odd ones
  PerWorker<std::int64_t> reads_;
  PerWorker<float> weights_after_d_;
  float* taps_;              // in a weight gradient, each of its partial sums
  PerWorker<float> points_;  // only in a weight gradient does each worker have its own
};

}  // namespace

void thin(const Problem<float>& problem, const WinogradPlan& plan, Workspace& workspace) {
  const Thin algorithm(problem, plan, workspace);
  if (workspace.is_measuring()) return;
  problem.pass == Pass::WeightGrad ? algorithm.weight_gradient() : algorithm.correlate();
}

}  // namespace voxgrad::kernels
