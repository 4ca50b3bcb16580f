// Deciding whether a mask lies on the grid of its scan. Editors do not copy a header faithfully: they keep only one of
// its two transforms (the qform and the sform), drop its unit or its whole placement, or store the axes in another
// order. All of those are accepted, and a mask that really lies elsewhere is not.
#pragma once
#include <optional>
#include <string>
#include <voxgrad/volume_io.hpp>

#include "voxels/axis_order.hpp"

namespace voxgrad::data {

/// Whether the file has a qform or an sform.
bool has_placement(const VolumeGeometry& geometry);

/// The reordering of the mask's axes that puts each of its voxels at the index of the scan's voxel in the same place.
/// There is none if the two grids differ by more than a quarter of a voxel.
std::optional<AxisOrder> match_grid(const VolumeHeader& mask, const VolumeHeader& scan);

/// Where a mask lies whose voxels are those of a scan, but that covers another box of them.
struct PartOfGrid {
  AxisOrder reorder;
  Box box;  ///< in the scan's voxels. It may reach beyond the scan
};

std::optional<PartOfGrid> match_part(const VolumeHeader& mask, const VolumeHeader& scan);

/// The grid of one box of a scan's voxels.
VolumeHeader part_of(const VolumeHeader& scan, const Box& box);

/// Says how two grids that do not match differ, in words that can follow the mask's name in a message.
std::string describe_mismatch(const VolumeHeader& mask, const VolumeHeader& scan, const std::string& scan_name);

/// "512 x 512 x 300", in the order that viewers show.
std::string describe_size(const Shape& shape);

}  // namespace voxgrad::data
