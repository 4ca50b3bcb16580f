// Changing the number of voxels that cover a scan. Both grids have the same outer edges.
#pragma once
#include <cstdint>

#include "voxels/grid.hpp"

namespace voxgrad::data {

/// Where the centre of voxel `i` of an axis of `to` voxels lies on an axis of `from` voxels.
constexpr double source_position(std::int64_t i, std::int64_t from, std::int64_t to) {
  return from == to ? i : (i + 0.5) * from / to - 0.5;
}

/// Resizes `image` to `size`, and returns just one box of the result. It interpolates linearly, and averages where it
/// shrinks, so that noise does not alias. What the box holds beyond the edges is 0. `image` and the result are Float32,
/// (C, D, H, W) and contiguous.
Tensor resize(const Tensor& image, Int3 size, const Box& box);

}  // namespace voxgrad::data
