#include "voxels/affine.hpp"

#include <cmath>
#include <utility>

#include "determinant.hpp"

namespace voxgrad::data {

Affine multiply(const Affine& second, const Affine& first) {
  Affine product = identity_affine;
  for (int row = 0; row < 3; ++row) {
    for (int column = 0; column < 4; ++column) {
      product[row][column] = column == 3 ? second[row][3] : 0;
      for (int k = 0; k < 3; ++k) product[row][column] += second[row][k] * first[k][column];
    }
  }
  return product;
}

Affine invert(const Affine& affine) {
  Affine inverse = identity_affine;
  for (int row = 0; row < 3; ++row) {
    for (int column = 0; column < 3; ++column) {
      inverse[row][column] = cofactor(affine, column, row) / determinant(affine);
      inverse[row][3] -= inverse[row][column] * affine[column][3];
    }
  }
  return inverse;
}

Point map_point(const Affine& affine, const Point& point) {
  Point result = {};
  for (int row = 0; row < 3; ++row) {
    result[row] = affine[row][0] * point[0] + affine[row][1] * point[1] + affine[row][2] * point[2] + affine[row][3];
  }
  return result;
}

Affine reverse_inputs(Affine affine) {
  for (auto& row : affine) std::swap(row[0], row[2]);
  return affine;
}

Affine without_rounding_noise(Affine affine) {
  for (auto& row : affine) {
    for (double& entry : row) {
      // Other entries keep all their digits, since their error is multiplied by a voxel's index.
      const double rounded = std::round(entry * 1024) / 1024;
      if (std::abs(entry - rounded) < 1e-9) entry = rounded;
    }
  }
  return affine;
}

Affine translation(const Point& shift) {
  Affine affine = identity_affine;
  for (int row = 0; row < 3; ++row) affine[row][3] = shift[row];
  return affine;
}

Point unit_normal(const Point& a, const Point& b) {
  const Point cross = {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
  const double length = std::hypot(cross[0], cross[1], cross[2]);
  return {cross[0] / length, cross[1] / length, cross[2] / length};
}

double voxel_volume(const Affine& affine) { return std::abs(determinant(affine)); }

}  // namespace voxgrad::data
