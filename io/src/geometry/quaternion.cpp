#include "geometry/quaternion.hpp"

#include <algorithm>
#include <cmath>

#include "determinant.hpp"

namespace voxgrad {
namespace {

using Matrix4 = std::array<std::array<double, 4>, 4>;

// The unit eigenvector of a symmetric matrix's largest eigenvalue. Squaring the matrix again and again leaves only that
// vector in its columns.
std::array<double, 4> dominant_eigenvector(Matrix4 m) {
  for (int round = 0; round < 32; ++round) {
    Matrix4 square = {};
    const double trace = m[0][0] + m[1][1] + m[2][2] + m[3][3];
    for (int i = 0; i < 4; ++i) {
      for (int j = 0; j < 4; ++j) {
        for (int k = 0; k < 4; ++k) square[i][j] += m[i][k] * m[k][j] / (trace * trace);
      }
    }
    m = square;
  }
  const int best = std::max({0, 1, 2, 3}, [&](int i, int j) { return m[i][i] < m[j][j]; });
  const auto [a, b, c, d] = m[best];
  const double length = std::sqrt(a * a + b * b + c * c + d * d);
  return {a / length, b / length, c / length, d / length};
}

}  // namespace

std::array<double, 3> column_lengths(const Affine& affine) {
  std::array<double, 3> lengths = {};
  for (int axis = 0; axis < 3; ++axis) lengths[axis] = std::hypot(affine[0][axis], affine[1][axis], affine[2][axis]);
  return lengths;
}

Quaternion to_quaternion(const Affine& affine) {
  const std::array<double, 3> lengths = column_lengths(affine);
  Affine r = affine;
  for (int row = 0; row < 3; ++row) {
    for (int axis = 0; axis < 3; ++axis) r[row][axis] /= lengths[axis] > 0 ? lengths[axis] : 1;
  }
  const double handedness = determinant(r) < 0 ? -1 : 1;
  for (int row = 0; row < 3; ++row) r[row][2] *= handedness;

  // If r is the rotation of the quaternion q, this matrix is 4 q q^T. If r is sheared, the nearest rotation still is
  // that of its dominant eigenvector.
  const auto [a, b, c, d] = dominant_eigenvector({{
      {1 + r[0][0] + r[1][1] + r[2][2], r[2][1] - r[1][2], r[0][2] - r[2][0], r[1][0] - r[0][1]},
      {r[2][1] - r[1][2], 1 + r[0][0] - r[1][1] - r[2][2], r[0][1] + r[1][0], r[0][2] + r[2][0]},
      {r[0][2] - r[2][0], r[0][1] + r[1][0], 1 - r[0][0] + r[1][1] - r[2][2], r[1][2] + r[2][1]},
      {r[1][0] - r[0][1], r[0][2] + r[2][0], r[1][2] + r[2][1], 1 - r[0][0] - r[1][1] + r[2][2]},
  }});
  const double sign = a < 0 ? -1 : 1;  // q and -q are the same rotation, and NIfTI's has a >= 0
  return {.rotation = {sign * b, sign * c, sign * d},
          .offset = {affine[0][3], affine[1][3], affine[2][3]},
          .handedness = handedness};
}

Affine to_affine(const Quaternion& quaternion, const std::array<double, 3>& spacing) {
  auto [b, c, d] = quaternion.rotation;
  // Half a turn has a = 0. What float32 leaves of a^2 then, on either side of 0, is only rounding.
  const double a_squared = 1 - (b * b + c * c + d * d);
  const double a = a_squared < 1e-7 ? 0 : std::sqrt(a_squared);
  if (a == 0) {
    const double length = std::hypot(b, c, d);
    for (double* part : {&b, &c, &d}) *part /= length;
  }
  const auto& [x, y, z] = quaternion.offset;
  Affine affine = {{{a * a + b * b - c * c - d * d, 2 * (b * c - a * d), 2 * (b * d + a * c), x},
                    {2 * (b * c + a * d), a * a + c * c - b * b - d * d, 2 * (c * d - a * b), y},
                    {2 * (b * d - a * c), 2 * (c * d + a * b), a * a + d * d - b * b - c * c, z},
                    {0, 0, 0, 1}}};
  for (int row = 0; row < 3; ++row) {
    for (int axis = 0; axis < 3; ++axis) affine[row][axis] *= spacing[axis] > 0 ? spacing[axis] : 1;
    affine[row][2] *= quaternion.handedness;
  }
  return affine;
}

bool is_finite(const Affine& affine) {
  return std::all_of(affine.begin(), affine.begin() + 3, [](const std::array<double, 4>& row) {
    return std::all_of(row.begin(), row.end(), [](double value) { return std::isfinite(value); });
  });
}

}  // namespace voxgrad
