// A narrow channel block uses one or two cache lines of each voxel and skips the rest, and the processor's own
// prefetcher does not foresee that. So while a task multiplies, which leaves the memory idle, this asks for the lines
// that will be needed next, a few at a time.
#pragma once
#include <array>
#include <cstdint>

#include "kernels/conv/gemm/packed_voxels.hpp"

namespace voxgrad::kernels {

class Prefetcher {
 public:
  /// Whether blocks of up to this many channels skip lines of the tensor. If not, prefetching would only cost time.
  static bool helps(const View<float>& tensor, std::int64_t channels) {
    return channels < widest_block && tensor.channel_step == 1 && tensor.step.w >= 2 * round_up(channels, line_floats);
  }

  /// The lines are spread over this many calls of `advance`.
  explicit Prefetcher(std::int64_t calls) : calls_(calls) {}

  void add(const ChannelSlice& slice, const Region& region) {
    const Overlap overlap(slice, region);
    const bool is_wanted = helps(slice.tensor, slice.range.count) && slice.is_adjacent() && overlap.data != nullptr;
    if (!is_wanted || count_ == std::ssize(requests_)) return;
    const Int3 runs = {overlap.count.d, overlap.count.h, divide_up(slice.range.count, line_floats)};
    requests_[count_++] = {
        overlap.data, runs, {overlap.step.d, overlap.step.h, line_floats}, overlap.count.w, overlap.step.w};
    lines_per_call_ += divide_up(runs.product() * overlap.count.w, calls_);
  }

  void advance() {
    for (std::int64_t left = lines_per_call_; left > 0 && request_ < count_;) {
      const Request& request = requests_[request_];
      const float* const run = request.first + dot(run_, request.run_step);
      for (; left > 0 && voxel_ < request.voxels; --left) __builtin_prefetch(run + voxel_++ * request.voxel_step, 0, 1);
      if (voxel_ == request.voxels) next_run(request.runs);
    }
  }

 private:
  /// The lines of one region. A run is the same cache line of each voxel in a row.
  struct Request {
    const float* first;
    Int3 runs;  // along D, along H, and within a voxel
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
    ++request_;
  }

  std::array<Request, 8> requests_ = {};  // a task with more regions has a volume so small that it is in the cache
  std::int64_t count_ = 0;
  std::int64_t calls_;
  std::int64_t lines_per_call_ = 0;

  // The next line to ask for.
  std::int64_t request_ = 0;
  Int3 run_;
  std::int64_t voxel_ = 0;
};

}  // namespace voxgrad::kernels
