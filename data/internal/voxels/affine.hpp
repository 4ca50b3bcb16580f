// Arithmetic on the 4x4 matrices that map the points of one space to those of another.
#pragma once
#include <array>
#include <cmath>
#include <voxgrad/volume.hpp>

namespace voxgrad::data {

using Point = std::array<double, 3>;

inline double distance(const Point& a, const Point& b) { return std::hypot(a[0] - b[0], a[1] - b[1], a[2] - b[2]); }

/// The map that applies `second` after `first`.
Affine multiply(const Affine& second, const Affine& first);
/// The result is not finite if the axes are not independent.
Affine invert(const Affine& affine);
Point map_point(const Affine& affine, const Point& point);
/// Turns a map of (x, y, z) into the same map of (d, h, w), or back: it exchanges the first and the third column.
Affine reverse_inputs(Affine affine);
/// Rounds the entries that are within 1e-9 of a simple fraction, so that a map that should be the identity, or should
/// land half-way between two voxels, does so exactly.
Affine without_rounding_noise(Affine affine);
/// The map that adds `shift` to a point.
Affine translation(const Point& shift);
/// The unit vector along the cross product. It is not finite if the two are parallel.
Point unit_normal(const Point& a, const Point& b);
/// The volume of one voxel. If the axes are not at right angles, it is less than the product of the voxel's sides.
double voxel_volume(const Affine& affine);

}  // namespace voxgrad::data
