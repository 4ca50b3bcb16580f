#include "geometry/quaternion.hpp"

#include <nifti2_io.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace voxgrad {

std::array<double, 3> column_lengths(const Affine& affine) {
  std::array<double, 3> lengths = {};
  for (int axis = 0; axis < 3; ++axis) lengths[axis] = std::hypot(affine[0][axis], affine[1][axis], affine[2][axis]);
  return lengths;
}

// Both directions hand nifti_clib numbers no larger than 1, because it squares them, and huge ones would overflow.

Quaternion to_quaternion(Affine affine) {
  const std::array<double, 3> lengths = column_lengths(affine);
  for (int row = 0; row < 3; ++row) {
    for (int axis = 0; axis < 3; ++axis) affine[row][axis] /= lengths[axis] > 0 ? lengths[axis] : 1;
  }
  Quaternion quaternion;
  auto& [b, c, d] = quaternion.rotation;
  auto& [x, y, z] = quaternion.offset;
  nifti_dmat44_to_quatern(std::bit_cast<nifti_dmat44>(affine), &b, &c, &d, &x, &y, &z, nullptr, nullptr, nullptr,
                          &quaternion.handedness);
  return quaternion;
}

Affine to_affine(const Quaternion& quaternion, const std::array<double, 3>& spacing) {
  auto [b, c, d] = quaternion.rotation;
  const double excess = std::max({std::abs(b), std::abs(c), std::abs(d), 1.0});
  for (double* part : {&b, &c, &d}) *part /= excess;
  const auto& [x, y, z] = quaternion.offset;
  return std::bit_cast<Affine>(
      nifti_quatern_to_dmat44(b, c, d, x, y, z, spacing[0], spacing[1], spacing[2], quaternion.handedness));
}

bool is_finite(const Affine& affine) {
  return std::all_of(affine.begin(), affine.begin() + 3, [](const std::array<double, 4>& row) {
    return std::all_of(row.begin(), row.end(), [](double value) { return std::isfinite(value); });
  });
}

}  // namespace voxgrad
