// The surfaces of labelled structures, and the distances between two surfaces.
#pragma once
#include <cstdint>
#include <vector>
#include <voxgrad/volume.hpp>

#include "from_data.hpp"

namespace voxgrad::segment {

/// The voxels of a structure that have a face on its outside, as their offsets in the volume, in rising order.
using Surface = std::vector<std::int64_t>;

/// Calls `visit(label, offset)` for each surface voxel of each label but `background`, in one pass over the volume.
template <class Label, class Visit>
void for_each_surface_voxel(const Label* labels, Int3 size, Label background, const Visit& visit) {
  const std::int64_t slice = size.h * size.w;
  for_each_voxel(size, [&](Int3 voxel, std::int64_t i) {
    const Label own = labels[i];
    if (own == background) return;
    const auto is_enclosed = [&](std::int64_t position, std::int64_t length, std::int64_t step) {
      return position > 0 && position < length - 1 && labels[i - step] == own && labels[i + step] == own;
    };
    if (is_enclosed(voxel.w, size.w, 1) && is_enclosed(voxel.h, size.h, size.w) &&
        is_enclosed(voxel.d, size.d, slice)) {
      return;
    }
    visit(own, i);
  });
}

/// Each voxel of one surface has a distance to the nearest voxel of the other. This returns the percentile of those
/// distances in the direction where it is larger, or NaN if a surface is empty. `affine` places the voxels in space.
double surface_distance(const Surface& a, const Surface& b, Int3 size, const Affine& affine, double percent);

}  // namespace voxgrad::segment
