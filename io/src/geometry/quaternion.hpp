#pragma once
#include <array>
#include <voxgrad/volume.hpp>

namespace voxgrad {

/// A qform as NIfTI stores it, apart from the spacing.
struct Quaternion {
  std::array<double, 3> rotation = {};  ///< b, c, d of the unit quaternion (a, b, c, d)
  std::array<double, 3> offset = {};
  double handedness = 1;  ///< -1 if z is reflected before the rotation
};

/// The length of a step along x, y and z.
std::array<double, 3> column_lengths(const Affine& affine);

/// The nearest rotation to the affine's axes.
Quaternion to_quaternion(const Affine& affine);
Affine to_affine(const Quaternion& quaternion, const std::array<double, 3>& spacing);

/// Whether the three rows that NIfTI stores hold no NaN or infinity.
bool is_finite(const Affine& affine);

}  // namespace voxgrad
