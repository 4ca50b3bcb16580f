// A narrow block uses one or two cache lines of each voxel and skips the rest, and the processor does not foresee such
// a walk. So while one brick is multiplied, which leaves the memory idle, the lines that come next are asked for, a few
// at a time. On voxels that are used whole this only costs time, and they are left to the processor.
#pragma once
#include <algorithm>
#include <array>
#include <cstdint>

#include "kernels/conv/gemm/block_sizes.hpp"
#include "kernels/conv/gemm/packed_voxels.hpp"

namespace voxgrad::kernels {

class Lookahead {
 public:
  /// `advance` will be called this many times.
  explicit Lookahead(std::int64_t calls) : calls_(calls) {}

  void add(const Channels& channels, const Box& box) {
    const Inside inside(channels, box);
    const std::int64_t floats = channels.range.count;
    const bool skips_lines = floats < widest_block && channels.tensor.step.w >= 2 * round_up(floats, widest_vector);
    if (!skips_lines || !channels.are_adjacent() || inside.data == nullptr || size_ == std::ssize(walks_)) return;
    const Int3 runs = {inside.count.d, inside.count.h, divide_up(floats, widest_vector)};
    walks_[size_++] = {inside.data, runs, {inside.step.d, inside.step.h, widest_vector}, inside.count.w, inside.step.w};
    share_ += divide_up(runs.product() * inside.count.w, calls_);
  }

  void advance() {
    for (std::int64_t left = share_; left > 0 && walk_ < size_;) {
      const Walk& walk = walks_[walk_];
      const float* const run = walk.first + dot(run_, walk.run_step);
      for (; left > 0 && voxel_ < walk.voxels; --left) __builtin_prefetch(run + voxel_++ * walk.voxel_step, 0, 1);
      if (voxel_ == walk.voxels) next_run(walk.runs);
    }
  }

 private:
  /// A run is one cache line of each voxel in a row.
  struct Walk {
    const float* first;
    Int3 runs;  // along D and H, and within a voxel
    Int3 run_step;
    std::int64_t voxels;
    std::int64_t voxel_step;
  };

  void next_run(Int3 runs) {
    voxel_ = 0;
    for (int axis = 2; axis >= 0; --axis) {
      if (++run_[axis] < runs[axis]) return;
      run_[axis] = 0;
    }
    ++walk_;
  }

  std::array<Walk, 8> walks_ = {};  // a brick of more sheets is of a volume so small that it is in the cache
  std::int64_t size_ = 0;
  std::int64_t calls_;
  std::int64_t share_ = 0;  // lines for each call

  std::int64_t walk_ = 0;  // the next line
  Int3 run_;
  std::int64_t voxel_ = 0;
};

}  // namespace voxgrad::kernels
