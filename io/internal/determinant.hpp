#pragma once
#include <voxgrad/volume.hpp>

namespace voxgrad {

/// Of the affine's three axes, without its offset.
inline double cofactor(const Affine& m, int row, int column) {
  const auto at = [&](int down, int right) { return m[(row + down) % 3][(column + right) % 3]; };
  return at(1, 1) * at(2, 2) - at(1, 2) * at(2, 1);
}

/// The volume of a voxel, which is negative if the axes are left-handed.
inline double determinant(const Affine& m) {
  return m[0][0] * cofactor(m, 0, 0) + m[0][1] * cofactor(m, 0, 1) + m[0][2] * cofactor(m, 0, 2);
}

}  // namespace voxgrad
