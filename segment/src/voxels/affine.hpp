// Arithmetic on the 4x4 matrices that place voxels in space. As in <voxgrad/volume.hpp>, x comes first here.
#pragma once
#include <array>
#include <voxgrad/volume.hpp>

namespace voxgrad::segment {

using Point = std::array<double, 3>;

/// The map that applies `second` after `first`.
Affine multiply(const Affine& second, const Affine& first);
/// The result is not finite if the axes are not independent.
Affine invert(const Affine& affine);
Point map_point(const Affine& affine, const Point& point);
/// The volume of one voxel. If the axes are not at right angles, it is less than the product of the voxel's sides.
double voxel_volume(const Affine& affine);

}  // namespace voxgrad::segment
