#include "nifti/quaternion.hpp"

#include <nifti2_io.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace voxgrad {

Quaternion to_quaternion(const Affine& affine) {
  Quaternion quaternion;
  auto& [b, c, d] = quaternion.rotation;
  auto& [x, y, z] = quaternion.offset;
  nifti_dmat44_to_quatern(std::bit_cast<nifti_dmat44>(affine), &b, &c, &d, &x, &y, &z, nullptr, nullptr, nullptr,
                          &quaternion.handedness);
  return quaternion;
}

Affine to_affine(const Quaternion& quaternion, const std::array<double, 3>& spacing) {
  const auto& [b, c, d] = quaternion.rotation;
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
