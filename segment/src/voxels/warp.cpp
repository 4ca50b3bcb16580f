#include "voxels/warp.hpp"

#include <algorithm>
#include <cmath>
#include <voxgrad/parallel.hpp>

namespace voxgrad::segment {
namespace {

/// The voxels around a position that lie inside the volume and have any weight: from none to eight.
struct Neighbours {
  std::array<std::int64_t, 8> offsets;
  std::array<float, 8> weights;
  int count = 0;
};

Neighbours neighbours_of(const std::array<double, 3>& position, Int3 size) {
  Int3 first;
  Int3 count;
  float weights[3][2];
  for (int axis = 0; axis < 3; ++axis) {
    const auto truncated = static_cast<std::int64_t>(position[axis]);
    const std::int64_t below = truncated - (position[axis] < truncated ? 1 : 0);
    const auto part = static_cast<float>(position[axis] - below);
    first[axis] = std::max<std::int64_t>(below, 0);
    count[axis] = std::min(below + (part > 0 ? 2 : 1), size[axis]) - first[axis];
    weights[axis][0] = below < 0 ? part : 1 - part;
    weights[axis][1] = part;
  }
  Neighbours near;
  const std::int64_t corner = offset_of(first, size);
  for_each_voxel(count, [&](Int3 step, std::int64_t) {
    near.offsets[near.count] = corner + offset_of(step, size);
    near.weights[near.count++] = weights[0][step.d] * weights[1][step.h] * weights[2][step.w];
  });
  return near;
}

std::int16_t vote(const Neighbours& near, const std::int16_t* classes) {
  // The background starts with every vote that no other class has, which includes those from outside.
  float background = 1;
  float most = 0;
  std::int16_t winner = 0;
  for (int i = 0; i < near.count; ++i) {
    const std::int16_t candidate = classes[near.offsets[i]];
    if (candidate == 0) continue;
    background -= near.weights[i];
    if (candidate == winner) continue;
    float votes = 0;
    for (int j = i; j < near.count; ++j) votes += classes[near.offsets[j]] == candidate ? near.weights[j] : 0;
    if (votes > most) {
      most = votes;
      winner = candidate;
    }
  }
  return most >= background ? winner : std::int16_t{0};
}

}  // namespace

void warp_case(const WarpSource& source, const Warp& warp, const WarpTarget& target) {
  parallel_for(target.size.d, [&](std::int64_t d) {
    for_each_voxel({1, target.size.h, target.size.w}, [&](Int3 voxel, std::int64_t in_slice) {
      std::array<double, 3> position = warp.shift;
      for (int row = 0; row < 3; ++row) {
        position[row] += warp.matrix[row][0] * d + warp.matrix[row][1] * voxel.h + warp.matrix[row][2] * voxel.w;
      }
      const Neighbours near = neighbours_of(position, source.size);
      const std::int64_t offset = d * target.size.h * target.size.w + in_slice;
      target.classes[offset] = vote(near, source.classes);
      for (std::int64_t c = 0; c < target.channels; ++c) {
        const float* channel = source.image + c * source.size.product();
        float value = 0;
        for (int i = 0; i < near.count; ++i) value += near.weights[i] * channel[near.offsets[i]];
        target.image[c * target.size.product() + offset] = value;
      }
    });
  });
}

}  // namespace voxgrad::segment
