#include <cmath>
#include <voxgrad/volume.hpp>

#include "determinant.hpp"
#include "fail.hpp"
#include "geometry/quaternion.hpp"

namespace voxgrad {
namespace {

constexpr int scanner_code = 1;

// Whether a voxel has a volume. Some programs set sform_code and leave the sform as zeros.
bool is_invertible(const Affine& affine) { return std::isnormal(determinant(affine)); }

}  // namespace

VolumeGeometry VolumeGeometry::from_affine(const Affine& affine) {
  if (!is_finite(affine) || !is_invertible(affine)) {
    fail("VolumeGeometry::from_affine: expected a finite affine with three independent axes");
  }
  const std::array<double, 3> lengths = column_lengths(affine);
  return {.spacing = lengths,
          .qform = to_affine(to_quaternion(affine), lengths),
          .qform_code = scanner_code,
          .sform = affine,
          .sform_code = scanner_code};
}

Affine VolumeGeometry::affine() const {
  Affine best = to_affine({}, spacing);
  if (qform_code > 0) best = qform;
  if (sform_code > 0 && is_invertible(sform)) best = sform;

  const double millimetres = unit == LengthUnit::Meter ? 1000 : unit == LengthUnit::Micron ? 0.001 : 1;
  for (int row = 0; row < 3; ++row) {
    for (double& value : best[row]) value *= millimetres;
  }
  return best;
}

std::array<double, 3> VolumeGeometry::voxel_size() const { return column_lengths(affine()); }

}  // namespace voxgrad
