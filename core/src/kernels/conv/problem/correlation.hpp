// The output and the input gradient are one problem: each voxel of a target sums taps times voxels of a source.
// Seen this way no two threads write to one voxel, and one kernel serves both passes.
#pragma once
#include <array>
#include <cstdint>

#include "kernels/conv/problem/problem.hpp"

namespace voxgrad::kernels {

/// Along one axis, tap t of target voxel i reads source voxel (i * down + t * dilation - pad) / up, if that is whole.
struct Line {
  std::int64_t kernel = 1;
  std::int64_t dilation = 1;
  std::int64_t down = 1;  // the stride, going from x to y
  std::int64_t up = 1;    // the stride, going from y to x
  std::int64_t pad = 0;
};

/// The weight gradient has the sweep of one of the two, and reads the target.
template <class T>
struct Sweep {
  explicit Sweep(const Job<T>& of)
      : job(of),
        wiring(of.conv.wirings[static_cast<int>(of.pass)]),
        from_y(wiring.from_y),
        source(from_y ? of.y : of.x),
        target(from_y ? of.x : of.y),
        weight(from_y ? of.weight.reversed() : of.weight) {
    const ResolvedConv& conv = of.conv;
    for (int axis = 0; axis < 3; ++axis) {
      Line& line = lines[axis];
      line = {.kernel = conv.kernel[axis], .dilation = conv.dilation[axis], .pad = conv.padding.front()[axis]};
      (from_y ? line.up : line.down) = conv.stride[axis];
      if (from_y) line.pad = (line.kernel - 1) * line.dilation - line.pad;
    }
  }

  /// The first tap between two channels, or null if they are not connected. `weight.step` leads to the others.
  T* taps(std::int64_t source_channel, std::int64_t target_channel) const {
    const std::int64_t x = from_y ? target_channel : source_channel;
    const std::int64_t y = from_y ? source_channel : target_channel;
    return job.conv.is_connected(x, y) ? &weight(y, x - job.conv.first_in_group(y), 0) : nullptr;
  }

  T bias(std::int64_t target_channel) const {
    return job.bias != nullptr ? job.bias[target_channel * job.bias_step] : 0;
  }

  const Job<T>& job;
  const Wiring& wiring;
  bool from_y;
  Voxels<T> source;
  Voxels<T> target;
  Voxels<T> weight;
  std::array<Line, 3> lines;
};

}  // namespace voxgrad::kernels
