// Copying a region of a tensor to or from a packed buffer. Strides, padding, dilation, half precision and the order of
// channels are all dealt with here, so the arithmetic that follows has no edge cases. A region that has none of them
// needs no copy.
//
//   packed:  [d][h][w][pitch]      each voxel takes `pitch` floats, and its channels come first in them
#pragma once
#include <algorithm>
#include <cstdint>

#include "kernels/conv/gemm/channel_blocks.hpp"
#include "kernels/conv/problem/grid.hpp"

namespace voxgrad::kernels {

/// The steps along D, H and W in a packed region.
constexpr Int3 packed_steps(Int3 extent, std::int64_t pitch) {
  return {extent.h * extent.w * pitch, extent.w * pitch, pitch};
}

/// The channels of a tensor that one block uses, and the pitch at which they are packed.
struct ChannelSlice {
  const View<float>& tensor;
  ChannelRange range;
  const std::int32_t* order;  ///< the channel at each place, or null
  std::int64_t pitch;

  /// Whether the channels are floats that follow each other in the tensor's memory.
  bool is_adjacent() const {
    return order == nullptr && tensor.half_data == nullptr && (tensor.channel_step == 1 || tensor.channels == 1);
  }
  /// Whether they can also be read there, with nothing left to do to them.
  bool is_ready() const { return is_adjacent() && !tensor.is_deferred(); }
  /// Whether whole vectors can be loaded and stored in the tensor, just as in the packed buffer.
  bool is_like_packed() const { return is_ready() && range.count == pitch; }

  /// Calls `body(slice, its first place in this one)` for what it has of each of the tensor's parts.
  template <class Body>
  void for_each_part(const Body& body) const {
    tensor.for_each_part([&](const View<float>& part, std::int64_t start) {
      const std::int64_t first = std::max(range.first, start);
      const std::int64_t end = std::min(range.first + range.count, start + part.channels);
      if (first < end) body(ChannelSlice{part, {first - start, end - first}, order, pitch}, first - range.first);
    });
  }
};

/// The part of a region that is inside the volume: `count` voxels, from the region's voxel number `first` on.
struct Overlap {
  Overlap(const ChannelSlice& slice, const Region& region) {
    const View<float>& tensor = slice.tensor;
    Int3 at;
    for (int i = 0; i < 3; ++i) {
      const auto voxels_before = [&](std::int64_t voxel) {
        const std::int64_t distance = std::max<std::int64_t>(voxel - region.origin[i], 0);
        return std::min(region.spacing[i] == 1 ? distance : divide_up(distance, region.spacing[i]), region.extent[i]);
      };
      first[i] = voxels_before(0);
      count[i] = voxels_before(tensor.size[i]) - first[i];
      step[i] = tensor.step[i] * region.spacing[i];
      at[i] = region.origin[i] + first[i] * region.spacing[i];
    }
    if (count.product() == 0) return;
    const std::int64_t offset = tensor.offset_of(region.sample, slice.order == nullptr ? slice.range.first : 0, at);
    if (tensor.half_data == nullptr) data = tensor.data + offset;
    if (tensor.half_data != nullptr) half_data = tensor.half_data + offset;
  }

  Int3 first;
  Int3 count;
  Int3 step;              ///< in the tensor's memory
  float* data = nullptr;  ///< the slice's first channel in the first voxel, or channel 0 if the slice is reordered
  std::uint16_t* half_data = nullptr;  ///< the same, in a volume of half precision
};

/// Copies a region into `packed`. Voxels outside the volume become zeros, and so do the floats past a voxel's channels.
void pack(const ChannelSlice& slice, const Region& region, float* packed);

/// Stores `packed` into a region, as `problem.finish` does. Voxels outside the volume are dropped.
void unpack(const Problem<float>& problem, const ChannelSlice& slice, const Region& region, const float* packed);

/// Adds the problem's residual, if it has one, to a region of the result that has just been stored.
void add_residual(const Problem<float>& problem, const ChannelSlice& slice, const Region& region);

}  // namespace voxgrad::kernels
