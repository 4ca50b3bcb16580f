// Sizes and places on a grid of voxels. Everything here is in the order D, H, W.
#pragma once
#include <array>
#include <cstdint>
#include <voxgrad/tensor.hpp>

namespace voxgrad::data {

/// Millimetres along D, H and W, such as the sides of a voxel.
using Lengths = std::array<double, 3>;

/// The last three sizes.
inline Int3 spatial_size(const Shape& shape) { return {shape.end()[-3], shape.end()[-2], shape.end()[-1]}; }

/// Where a voxel lies in a contiguous volume, and back.
constexpr std::int64_t offset_of(Int3 voxel, Int3 size) { return (voxel.d * size.h + voxel.h) * size.w + voxel.w; }
constexpr Int3 voxel_at(std::int64_t offset, Int3 size) {
  return {offset / size.w / size.h, offset / size.w % size.h, offset % size.w};
}

/// The voxels from `begin` up to, but without, `end`.
struct Box {
  Int3 begin = 0;
  Int3 end = 0;

  Int3 size() const { return {end.d - begin.d, end.h - begin.h, end.w - begin.w}; }
};

/// Calls `visit(voxel, offset)` for each voxel of a contiguous volume, in order.
template <class Visit>
void for_each_voxel(Int3 size, const Visit& visit) {
  std::int64_t offset = 0;
  for (std::int64_t d = 0; d < size.d; ++d) {
    for (std::int64_t h = 0; h < size.h; ++h) {
      for (std::int64_t w = 0; w < size.w; ++w) visit(Int3(d, h, w), offset++);
    }
  }
}

}  // namespace voxgrad::data
