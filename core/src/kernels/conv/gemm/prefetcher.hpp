// A task reads its voxels in a burst, and then leaves the memory idle while it multiplies. So during the
// multiplication, this asks for the cache lines that will be needed next, a few at a time.
#pragma once
#include <array>
#include <cstdint>

#include "kernels/conv/gemm/packed_voxels.hpp"

namespace voxgrad::kernels {

class Prefetcher {
 public:
  /// Whether the tensor is too large to be waiting in a near cache.
  static bool is_far(const View<float>& tensor) { return tensor.elements() > far_floats; }

  /// The lines are spread evenly over this many multiply-adds.
  explicit Prefetcher(std::int64_t work) : work_(std::max<std::int64_t>(work, 1)) {}

  void add(const ChannelSlice& slice, const Region& region) {
    if (slice.tensor.joined.data != nullptr) {
      return slice.for_each_part([&](const ChannelSlice& part, std::int64_t /*place*/) { add(part, region); });
    }
    const bool is_adjacent = slice.order == nullptr && (slice.tensor.channel_step == 1 || slice.tensor.channels == 1);
    if (!is_far(slice.tensor) || !is_adjacent || count_ == std::ssize(requests_)) return;
    const Overlap overlap(slice, region);
    if (overlap.count.product() == 0) return;
    const std::int64_t size = overlap.data != nullptr ? sizeof(float) : sizeof(std::uint16_t);
    const void* const first = overlap.data != nullptr ? static_cast<const void*>(overlap.data) : overlap.half_data;
    const Int3 step = times(overlap.step, size);
    const std::int64_t lines = divide_up(slice.range.count * size, line_bytes);  // in a voxel
    Request& request = requests_[count_++];
    request = {static_cast<const char*>(first),
               {overlap.count.d, overlap.count.h, lines},
               {step.d, step.h, line_bytes},
               overlap.count.w,
               step.w};
    if (step.w > 0 && step.w <= lines * line_bytes) {  // the voxels leave no line out, so a whole row is one run
      request.runs.w = 1;
      request.lines = divide_up(overlap.count.w * step.w, line_bytes);
      request.line_step = line_bytes;
    }
    lines_ += request.runs.product() * request.lines;
    rate_ = lines_ * whole_line / work_;
  }

  /// Adds what the problem's residual, if it has one, holds for a region of the result.
  void add_residual(const Problem<float>& problem, const ChannelSlice& result, const Region& region) {
    if (problem.residual == nullptr) return;
    View<float> residual = result.tensor;
    residual.data = const_cast<float*>(problem.residual);
    add({residual, result.range, result.order, 0}, region);
  }

  /// Tells it of some of the multiply-adds.
  void advance(std::int64_t work) {
    std::int64_t owed = owed_ + work * rate_;
    while (owed > 0 && (left_ > 0 || start_run())) {
      const char* next = next_;
      std::int64_t left = left_;
      for (; owed > 0 && left > 0; owed -= whole_line, --left, next += step_) __builtin_prefetch(next, 0, 2);
      next_ = next;
      left_ = left;
    }
    owed_ = owed;
  }

  /// Adjacent lines, which a loop asks for one turn at a time. It may ask for a line twice.
  struct Trickle {
    void fetch() {
      __builtin_prefetch(next, 0, 2);
      next += step;
    }

    const char* next;
    std::int64_t step = 0;
  };

  /// The turns of such a loop. The division is done here, since the loop would have to wait for one in `spread`.
  struct Turns {
    explicit Turns(std::int64_t turns) : count(turns), share((line_bytes << 16) / turns) {}

    std::int64_t count;
    std::int64_t share;  // of a line for each, in 65,536ths of a byte
  };

  /// Like `advance`, but hands as many of the lines as it can to a loop. A core can only wait for a dozen lines at
  /// once, so asking for more in one go holds up its arithmetic.
  [[gnu::noinline]] void spread(std::int64_t work, Turns turns, Trickle& trickle) {
    owed_ += work * rate_;
    if (owed_ <= 0 || (left_ == 0 && !start_run())) return;
    if (step_ == line_bytes) {
      const std::int64_t lines = std::min({owed_ / whole_line + 1, left_, turns.count});
      trickle = {next_, lines * turns.share >> 16};
      next_ += lines * line_bytes;
      left_ -= lines;
      owed_ -= lines * whole_line;
      if (lines < turns.count) return;
    }
    advance(0);
  }

 private:
  static constexpr std::int64_t line_bytes = line_floats * sizeof(float);
  static constexpr std::int64_t whole_line = std::int64_t{1} << 32;  // the unit of `rate_` and `owed_`

  /// The lines of one region, as runs of evenly spaced ones.
  struct Request {
    const char* first;
    Int3 runs;  // along D, along H, and within a voxel
    Int3 run_step;
    std::int64_t lines;
    std::int64_t line_step;
  };

  /// False if there is none left.
  bool start_run() {
    if (request_ == count_) return false;
    const Request& request = requests_[request_];
    next_ = request.first + dot(run_, request.run_step);
    step_ = request.line_step;
    left_ = request.lines;
    int axis = 2;
    while (axis >= 0 && ++run_[axis] == request.runs[axis]) run_[axis--] = 0;
    if (axis < 0) ++request_;
    return true;
  }

  std::array<Request, 8> requests_;  // a task with more regions has a volume so small that it is in the cache
  std::int64_t count_ = 0;
  std::int64_t work_;
  std::int64_t lines_ = 0;
  std::int64_t rate_ = 0;  // the lines for each multiply-add
  std::int64_t owed_ = 0;  // the lines that are due

  // What is left of the present run, and the run that follows.
  const char* next_ = nullptr;
  std::int64_t step_ = 0;
  std::int64_t left_ = 0;
  std::int64_t request_ = 0;
  Int3 run_;
};

}  // namespace voxgrad::kernels
