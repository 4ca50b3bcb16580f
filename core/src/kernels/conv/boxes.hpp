// Copying boxes of voxels between a tensor and a packed buffer. Strides, padding, dilation and the order of channels
// are all dealt with here, so the arithmetic that follows has no edge cases.
//
//   packed:  [d][h][w][pitch]      a voxel's channels come first in its `pitch` floats
#pragma once
#include <cstdint>

#include "kernels/conv/job.hpp"

namespace voxgrad::kernels {

/// The voxels origin + i * spacing of one sample, for i below extent. They may lie outside the volume.
struct Box {
  std::int64_t sample = 0;
  Int3 origin;
  Int3 extent;
  Int3 spacing = 1;
};

/// Some channels of a tensor, and how they are packed.
struct Channels {
  const Voxels<float>& tensor;
  ChannelRange range;
  const std::vector<std::int32_t>& order;  // the Wiring's
  std::int64_t pitch;
};

/// Voxels outside the volume become zeros. So does the rest of a voxel's last vector, if the pitch has room for it.
void gather(const Channels& channels, const Box& box, float* packed);

/// Adds `bias`, a value for each packed channel, and stores as `job.finish` does. Voxels outside are dropped.
void scatter(const Job<float>& job, const Channels& channels, const Box& box, const float* packed, const float* bias);

}  // namespace voxgrad::kernels
