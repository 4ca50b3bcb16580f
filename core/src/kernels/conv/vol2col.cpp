// Convolution as a matrix product, by im2col, which is called vol2col in three dimensions. Unfolding the source gives a
// matrix with a row for each voxel of the destination, which lists every value that the voxel reads:
//
//   dest [voxel][channel] = columns [voxel][tap, source channel] * weights [tap, source channel][channel]
//   dweights              = the transpose of columns * dy
//
// The whole matrix would be 27 times the volume, so it is only ever made a tile at a time.
#include "kernels/conv/vol2col.hpp"

#include <Eigen/Core>
#include <voxgrad/parallel.hpp>

#include "kernels/conv/problem/correlation.hpp"

namespace voxgrad::kernels {
namespace {

/// The most rows and columns of a tile. Eigen packs matrices of this size on the stack, and not on the heap.
constexpr std::int64_t gemm_tile = 96;

/// Some rows or columns of a matrix.
struct Span {
  std::int64_t first;
  std::int64_t count;
};

Span span_of(const Partition& split, std::int64_t part) { return {split.begin(part), split.length(part)}; }

template <class T>
class Vol2col {
 public:
  using Matrix = Eigen::Map<Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>>;

  Vol2col(const Problem<T>& problem, Workspace& workspace)
      : correlation_(problem, /*source_is_y=*/problem.pass == Pass::InputGrad),
        groups_(problem.conv.groups),
        sources_(correlation_.source.channels / groups_),
        dests_(correlation_.dest.channels / groups_),
        voxels_(Partition::at_most(problem.conv.batch * correlation_.dest.size.product(), gemm_tile)),
        reads_(Partition::at_most(problem.conv.kernel.product() * sources_, gemm_tile)),
        channels_(Partition::at_most(dests_, gemm_tile)),
        weights_(workspace.take<T>(problem.pass == Pass::WeightGrad ? 0 : groups_ * reads_.total * dests_)),
        tiles_(workspace.take_each<T>(4 * gemm_tile * gemm_tile)) {}

  void correlate() const {
    const Problem<T>& problem = correlation_.problem;
    for_each_tile({reads_.total}, [&](std::int64_t group, Span reads, Span channels, int /*worker*/) {
      Matrix weights = weights_of(group, reads, channels);
      for_each_tap(group, reads, channels, weights, [](T& packed, const T* tap) { packed = tap ? *tap : 0; });
    });
    for_each_tile(voxels_, [&](std::int64_t group, Span voxels, Span channels, int worker) {
      Matrix sums = tile(worker, 0, voxels, channels).setZero();
      for (std::int64_t part = 0; part < reads_.parts; ++part) {
        const Span reads = span_of(reads_, part);
        sums.noalias() += unfold(worker, group, voxels, reads) * weights_of(group, reads, channels);
      }
      for_each_dest(group, voxels, channels, sums, [&](T sum, T& element, std::int64_t channel) {
        problem.finish(element, sum + correlation_.bias(channel));
      });
    });
  }

  void weight_gradient() const {
    const Problem<T>& problem = correlation_.problem;
    for_each_tile(reads_, [&](std::int64_t group, Span reads, Span channels, int worker) {
      Matrix sums = tile(worker, 0, reads, channels).setZero();
      for (std::int64_t part = 0; part < voxels_.parts; ++part) {
        const Span voxels = span_of(voxels_, part);
        Matrix dy = tile(worker, 1, voxels, channels);
        for_each_dest(group, voxels, channels, dy, [](T& copy, T element, std::int64_t) { copy = element; });
        // Copying the transpose costs little, and spares the compiler a second version of Eigen's product.
        Matrix transposed = tile(worker, 3, reads, voxels);
        transposed = unfold(worker, group, voxels, reads).transpose();
        sums.noalias() += transposed * dy;
      }
      for_each_tap(group, reads, channels, sums, [&](T sum, T* tap) {
        if (tap != nullptr) problem.finish(*tap, sum);
      });
    });
  }

 private:
  /// Calls `body(group, rows, channels, worker)` for each tile of each group's matrix, on the problem's threads.
  template <class Body>
  void for_each_tile(const Partition& rows, const Body& body) const {
    parallel_for(rows.parts * groups_ * channels_.parts, correlation_.problem.threads,
                 [&](std::int64_t task, int worker) {
                   const Int3 place = position_in({rows.parts, groups_, channels_.parts}, task);
                   body(place.h, span_of(rows, place.d), span_of(channels_, place.w), worker);
                 });
  }

  /// Eigen's index has only 32 bits in WebAssembly, which is plenty for a tile.
  static Matrix matrix_at(T* first, Span rows, Span columns) {
    return {first, static_cast<Eigen::Index>(rows.count), static_cast<Eigen::Index>(columns.count)};
  }

  Matrix tile(int worker, int which, Span rows, Span columns) const {
    return matrix_at(tiles_[worker] + which * gemm_tile * gemm_tile, rows, columns);
  }

  /// Packed as [group][part of the channels][read][channel].
  Matrix weights_of(std::int64_t group, Span reads, Span channels) const {
    T* const part = weights_ + (group * dests_ + channels.first) * reads_.total;
    return matrix_at(part + reads.first * channels.count, reads, channels);
  }

  /// One tile of the unfolded source.
  Matrix unfold(int worker, std::int64_t group, Span voxels, Span reads) const {
    Matrix columns = tile(worker, 2, voxels, reads).setZero();
    const std::int64_t volume = correlation_.dest.size.product();
    for (std::int64_t row = 0; row < voxels.count; ++row) {
      const std::int64_t n = (voxels.first + row) / volume;
      const Int3 to = position_in(correlation_.dest.size, (voxels.first + row) % volume);
      for (std::int64_t column = 0; column < reads.count;) {  // a tap at a time
        const std::int64_t channel = (reads.first + column) % sources_;
        const std::int64_t run = std::min(sources_ - channel, reads.count - column);
        const Int3 from = read_by(to, position_in(correlation_.weight.size, (reads.first + column) / sources_));
        for (std::int64_t i = 0; i < run && is_inside(from, correlation_.source.size); ++i) {
          columns(row, column + i) = correlation_.source(n, group * sources_ + channel + i, from);
        }
        column += run;
      }
    }
    return columns;
  }

  /// The source voxel that a tap of a destination voxel reads; -1 if it falls between two.
  Int3 read_by(Int3 to, Int3 tap) const {
    Int3 from;
    for (int axis = 0; axis < 3; ++axis) {
      const AxisMap& map = correlation_.axes[axis];
      const std::int64_t place = to[axis] * map.down + tap[axis] * map.dilation - map.pad;
      from[axis] = place % map.up == 0 ? place / map.up : -1;
    }
    return from;
  }

  /// Pairs each element of a [read][channel] matrix with its tap, which is null if the channels are not connected.
  template <class Body>
  void for_each_tap(std::int64_t group, Span reads, Span channels, Matrix& matrix, const Body& body) const {
    for (std::int64_t row = 0; row < reads.count; ++row) {
      const std::int64_t source = group * sources_ + (reads.first + row) % sources_;
      const std::int64_t offset =
          dot(position_in(correlation_.weight.size, (reads.first + row) / sources_), correlation_.weight.step);
      for (std::int64_t column = 0; column < channels.count; ++column) {
        T* const taps = correlation_.taps(source, group * dests_ + channels.first + column);
        body(matrix(row, column), taps != nullptr ? taps + offset : nullptr);
      }
    }
  }

  /// Pairs each element of a [voxel][channel] matrix with its element of the destination.
  template <class Body>
  void for_each_dest(std::int64_t group, Span voxels, Span channels, Matrix& matrix, const Body& body) const {
    const std::int64_t volume = correlation_.dest.size.product();
    for (std::int64_t row = 0; row < voxels.count; ++row) {
      const std::int64_t n = (voxels.first + row) / volume;
      const Int3 to = position_in(correlation_.dest.size, (voxels.first + row) % volume);
      for (std::int64_t column = 0; column < channels.count; ++column) {
        const std::int64_t channel = group * dests_ + channels.first + column;
        body(matrix(row, column), correlation_.dest(n, channel, to), channel);
      }
    }
  }

  Correlation<T> correlation_;
  std::int64_t groups_;
  std::int64_t sources_;  // channels in one group
  std::int64_t dests_;
  Partition voxels_;  // of the destination, over the whole batch
  Partition reads_;   // (tap, source channel) pairs
  Partition channels_;
  T* weights_;
  PerWorker<T> tiles_;
};

}  // namespace

template <class T>
void vol2col_gemm(const Problem<T>& problem, Workspace& workspace) {
  const Vol2col<T> algorithm(problem, workspace);
  if (workspace.is_measuring()) return;
  problem.pass == Pass::WeightGrad ? algorithm.weight_gradient() : algorithm.correlate();
}

template void vol2col_gemm(const Problem<float>&, Workspace&);
template void vol2col_gemm(const Problem<double>&, Workspace&);

}  // namespace voxgrad::kernels
