// Copying boxes of voxels between a tensor and a packed buffer. Strides, padding, dilation and the order of channels
// are all dealt with here, so the arithmetic that follows has no edge cases. A box that has none needs no copy.
//
//   packed:  [d][h][w][pitch]      a voxel's channels come first in its `pitch` floats
#pragma once
#include <algorithm>
#include <cstdint>

#include "kernels/conv/gemm/block_sizes.hpp"
#include "kernels/conv/problem/problem.hpp"

namespace voxgrad::kernels {

/// The voxels origin + i * spacing of one sample, for i below extent. They may lie outside the volume.
struct Box {
  std::int64_t sample = 0;
  Int3 origin;
  Int3 extent;
  Int3 spacing = 1;
};

/// Steps along D, H and W in a packed box.
constexpr Int3 steps_in(Int3 extent, std::int64_t pitch) {
  return {extent.h * extent.w * pitch, extent.w * pitch, pitch};
}

/// Some channels of a tensor, and how they are packed.
struct Channels {
  const Voxels<float>& tensor;
  ChannelRange range;
  const std::vector<std::int32_t>& order;  // the Wiring's
  std::int64_t pitch;

  /// Whether they follow each other in the tensor's memory.
  bool are_adjacent() const { return order.empty() && (tensor.channel_step == 1 || tensor.channels == 1); }
  /// Whether vectors can be loaded and stored there just as they can in the packed buffer.
  bool are_like_packed() const { return are_adjacent() && range.count == pitch; }
};

/// The part of a box that is inside the volume: `count` voxels from place `first` on.
struct Inside {
  Inside(const Channels& channels, const Box& box) {
    const Voxels<float>& tensor = channels.tensor;
    Int3 at;
    for (int i = 0; i < 3; ++i) {
      const auto place = [&](std::int64_t voxel) {
        const std::int64_t distance = std::max<std::int64_t>(voxel - box.origin[i], 0);
        return std::min(box.spacing[i] == 1 ? distance : divide_up(distance, box.spacing[i]), box.extent[i]);
      };
      first[i] = place(0);
      count[i] = place(tensor.size[i]) - first[i];
      step[i] = tensor.step[i] * box.spacing[i];
      at[i] = box.origin[i] + first[i] * box.spacing[i];
    }
    if (count.product() > 0) data = &tensor(box.sample, channels.order.empty() ? channels.range.first : 0, at);
  }

  Int3 first;
  Int3 count;
  Int3 step;
  float* data = nullptr;  // the first such voxel's first channel, or its channel 0 if they are reordered
};

/// Voxels outside the volume become zeros. So does the rest of a voxel's last vector, if the pitch has room for it.
void gather(const Channels& channels, const Box& box, float* packed);

/// Stores as `job.finish` does, after adding `bias` if there is one. Voxels outside the volume are dropped.
void scatter(const Job<float>& job, const Channels& channels, const Box& box, const float* packed, const float* bias);

}  // namespace voxgrad::kernels
