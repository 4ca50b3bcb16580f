// Changing the number of voxels that cover a scan. Both grids have the same outer edges.
#pragma once
#include <cstdint>

#include "voxels/grid.hpp"

namespace voxgrad::segment {

/// Where the centre of voxel `i` of an axis of `to` voxels lies on an axis of `from` voxels.
constexpr double source_position(std::int64_t i, std::int64_t from, std::int64_t to) {
  return from == to ? i : (i + 0.5) * from / to - 0.5;
}

/// One box of `image` resampled to `size`: linearly, and averaged where it shrinks, so that noise does not alias.
/// What the box holds beyond the edges is 0. `image` and the result are Float32, (C, D, H, W) and contiguous.
Tensor resample(const Tensor& image, Int3 size, const Box& box);

}  // namespace voxgrad::segment
