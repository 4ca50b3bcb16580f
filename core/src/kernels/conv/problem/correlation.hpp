// The output and the input gradient are the same computation: each voxel of a destination is a weighted sum of voxels
// of a source. For the output, the source is x and the destination y. For the input gradient they trade places, and the
// kernel is read backwards. Seen this way no two threads write to one voxel, and one algorithm serves both passes.
#pragma once
#include <array>
#include <cstdint>

#include "kernels/conv/problem/problem.hpp"

namespace voxgrad::kernels {

/// Along one axis, tap t of destination voxel i reads source voxel (i * down + t * dilation - pad) / up. If that is not
/// a whole number, the tap reads nothing.
struct AxisMap {
  std::int64_t kernel = 1;
  std::int64_t dilation = 1;
  std::int64_t down = 1;  ///< the stride, when the source is x
  std::int64_t up = 1;    ///< the stride, when the source is y
  std::int64_t pad = 0;

  bool operator==(const AxisMap&) const = default;
};

/// A problem in terms of a source and a destination. The weight gradient reads both, and may take either direction.
template <class T>
struct Correlation {
  Correlation(const Problem<T>& of, bool source_is_y)
      : problem(of),
        from_y(source_is_y),
        source(from_y ? of.y : of.x),
        dest(from_y ? of.x : of.y),
        weight(from_y ? of.weight.reversed() : of.weight) {
    for (int i = 0; i < 3; ++i) {
      AxisMap& axis = axes[i];
      axis = {.kernel = of.conv.kernel[i], .dilation = of.conv.dilation[i], .pad = of.conv.pad[i]};
      (from_y ? axis.up : axis.down) = of.conv.stride[i];
      if (from_y) axis.pad = (axis.kernel - 1) * axis.dilation - axis.pad;
    }
  }

  /// The first tap between two channels, or null if they are not connected. `weight.step` leads to the other taps.
  T* taps(std::int64_t source_channel, std::int64_t dest_channel) const {
    const std::int64_t x = from_y ? dest_channel : source_channel;
    const std::int64_t y = from_y ? source_channel : dest_channel;
    return problem.conv.is_connected(x, y) ? &weight(y, x - problem.conv.first_in_group(y), 0) : nullptr;
  }

  T bias(std::int64_t dest_channel) const {
    return problem.bias != nullptr ? problem.bias[dest_channel * problem.bias_step] : 0;
  }

  const Problem<T>& problem;
  bool from_y;
  View<T> source;
  View<T> dest;
  View<T> weight;
  std::array<AxisMap, 3> axes;
};

}  // namespace voxgrad::kernels
