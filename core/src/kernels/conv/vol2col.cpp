// Convolution as a matrix product. Unfolding the source gives a matrix with a row for each target voxel, which lists
// every value that the voxel reads:
//
//   target [voxel][channel] = columns [voxel][tap, source channel] * weights [tap, source channel][channel]
//   dweights                = columns' transpose * dy
//
// The whole matrix would be 27 times the volume, so it is only ever made a tile at a time.
#include <Eigen/Core>

#include "kernels/conv/algorithms.hpp"
#include "kernels/conv/gemm/block_sizes.hpp"
#include "kernels/conv/problem/correlation.hpp"

namespace voxgrad::kernels {
namespace {

/// Some rows or columns of a matrix.
struct Span {
  std::int64_t first;
  std::int64_t count;
};

Span span_of(const Split& split, std::int64_t part) { return {split.begin(part), split.length(part)}; }

template <class T>
class Vol2col {
 public:
  using Matrix = Eigen::Map<Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>>;

  Vol2col(const Job<T>& job, Workspace& workspace)
      : sweep_(job),
        groups_(job.conv.groups),
        sources_(sweep_.source.channels / groups_),
        targets_(sweep_.target.channels / groups_),
        voxels_(Split::at_most(job.conv.batch * sweep_.target.size.product(), gemm_tile)),
        reads_(Split::at_most(job.conv.kernel.product() * sources_, gemm_tile)),
        channels_(Split::at_most(targets_, gemm_tile)),
        weights_(workspace.take<T>(job.pass == Pass::WeightGrad ? 0 : groups_ * reads_.total * targets_)),
        tiles_(workspace.take_each<T>(job.threads, 3 * gemm_tile * gemm_tile)) {}

  void sweep() const {
    const Job<T>& job = sweep_.job;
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
      for_each_target(group, voxels, channels, sums, [&](T sum, T& element, std::int64_t channel) {
        job.finish(element, sum + sweep_.bias(channel));
      });
    });
  }

  void weight_gradient() const {
    const Job<T>& job = sweep_.job;
    for_each_tile(reads_, [&](std::int64_t group, Span reads, Span channels, int worker) {
      Matrix sums = tile(worker, 0, reads, channels).setZero();
      for (std::int64_t part = 0; part < voxels_.parts; ++part) {
        const Span voxels = span_of(voxels_, part);
        Matrix dy = tile(worker, 1, voxels, channels);
        for_each_target(group, voxels, channels, dy, [](T& copy, T element, std::int64_t) { copy = element; });
        sums.noalias() += unfold(worker, group, voxels, reads).transpose() * dy;
      }
      for_each_tap(group, reads, channels, sums, [&](T sum, T* tap) {
        if (tap != nullptr) job.finish(*tap, sum);
      });
    });
  }

 private:
  /// Calls `body(group, rows, channels, worker)` for each tile of each group's matrix, on the job's threads.
  template <class Body>
  void for_each_tile(const Split& rows, const Body& body) const {
    parallel_for(rows.parts * groups_ * channels_.parts, sweep_.job.threads, [&](std::int64_t task, int worker) {
      const Int3 place = position_in({rows.parts, groups_, channels_.parts}, task);
      body(place.h, span_of(rows, place.d), span_of(channels_, place.w), worker);
    });
  }

  Matrix tile(int worker, int which, Span rows, Span columns) const {
    return {tiles_[worker] + which * gemm_tile * gemm_tile, rows.count, columns.count};
  }

  /// Packed as [group][part of the channels][read][channel].
  Matrix weights_of(std::int64_t group, Span reads, Span channels) const {
    T* const part = weights_ + (group * targets_ + channels.first) * reads_.total;
    return {part + reads.first * channels.count, reads.count, channels.count};
  }

  /// One tile of the unfolded source.
  Matrix unfold(int worker, std::int64_t group, Span voxels, Span reads) const {
    Matrix columns = tile(worker, 2, voxels, reads).setZero();
    const std::int64_t volume = sweep_.target.size.product();
    for (std::int64_t row = 0; row < voxels.count; ++row) {
      const std::int64_t n = (voxels.first + row) / volume;
      const Int3 to = position_in(sweep_.target.size, (voxels.first + row) % volume);
      for (std::int64_t column = 0; column < reads.count;) {  // a tap at a time
        const std::int64_t channel = (reads.first + column) % sources_;
        const std::int64_t run = std::min(sources_ - channel, reads.count - column);
        const Int3 from = read_by(to, position_in(sweep_.weight.size, (reads.first + column) / sources_));
        for (std::int64_t i = 0; i < run && is_inside(from, sweep_.source.size); ++i) {
          columns(row, column + i) = sweep_.source(n, group * sources_ + channel + i, from);
        }
        column += run;
      }
    }
    return columns;
  }

  /// The source voxel that a tap of a target voxel reads; -1 if it falls between two.
  Int3 read_by(Int3 to, Int3 tap) const {
    Int3 from;
    for (int axis = 0; axis < 3; ++axis) {
      const Line& line = sweep_.lines[axis];
      const std::int64_t place = to[axis] * line.down + tap[axis] * line.dilation - line.pad;
      from[axis] = place % line.up == 0 ? place / line.up : -1;
    }
    return from;
  }

  /// Pairs each element of a [read][channel] matrix with its tap, which is null if the channels are not connected.
  template <class Body>
  void for_each_tap(std::int64_t group, Span reads, Span channels, Matrix& matrix, const Body& body) const {
    for (std::int64_t row = 0; row < reads.count; ++row) {
      const std::int64_t source = group * sources_ + (reads.first + row) % sources_;
      const std::int64_t offset =
          dot(position_in(sweep_.weight.size, (reads.first + row) / sources_), sweep_.weight.step);
      for (std::int64_t column = 0; column < channels.count; ++column) {
        T* const taps = sweep_.taps(source, group * targets_ + channels.first + column);
        body(matrix(row, column), taps != nullptr ? taps + offset : nullptr);
      }
    }
  }

  /// Pairs each element of a [voxel][channel] matrix with its element of the target.
  template <class Body>
  void for_each_target(std::int64_t group, Span voxels, Span channels, Matrix& matrix, const Body& body) const {
    const std::int64_t volume = sweep_.target.size.product();
    for (std::int64_t row = 0; row < voxels.count; ++row) {
      const std::int64_t n = (voxels.first + row) / volume;
      const Int3 to = position_in(sweep_.target.size, (voxels.first + row) % volume);
      for (std::int64_t column = 0; column < channels.count; ++column) {
        const std::int64_t channel = group * targets_ + channels.first + column;
        body(matrix(row, column), sweep_.target(n, channel, to), channel);
      }
    }
  }

  Sweep<T> sweep_;
  std::int64_t groups_;
  std::int64_t sources_;  // channels in one group
  std::int64_t targets_;
  Split voxels_;  // of the target, over the whole batch
  Split reads_;   // (tap, source channel) pairs
  Split channels_;
  T* weights_;
  PerWorker<T> tiles_;
};

}  // namespace

template <class T>
void vol2col_gemm(const Job<T>& job, Workspace& workspace) {
  const Vol2col<T> algorithm(job, workspace);
  if (workspace.is_measuring()) return;
  job.pass == Pass::WeightGrad ? algorithm.weight_gradient() : algorithm.sweep();
}

template void vol2col_gemm(const Job<float>&, Workspace&);
template void vol2col_gemm(const Job<double>&, Workspace&);

}  // namespace voxgrad::kernels
