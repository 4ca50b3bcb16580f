#include "train/augmentation.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>

namespace voxgrad::segment {
namespace {

/// The share of the patches that are rotated and scaled, at the start. Interpolation blurs them, while the scans to be
/// predicted are sharp, so the share falls to 0 along the schedule.
constexpr double deformed_share = 0.6;
constexpr double noisy_share = 0.15;

/// Rotates the rows `a` and `b` of the matrix into each other.
void rotate(Matrix& matrix, int a, int b, double angle) {
  for (int column = 0; column < 3; ++column) {
    const double x = matrix[a][column];
    const double y = matrix[b][column];
    matrix[a][column] = std::cos(angle) * x - std::sin(angle) * y;
    matrix[b][column] = std::sin(angle) * x + std::cos(angle) * y;
  }
}

/// Draws from a triangular distribution on -1 to 1, so small changes are commoner than large ones.
double draw_amount(Generator& generator) {
  const double first = generator.uniform();
  return first - generator.uniform();
}

void disturb_intensities(std::span<float> values, double strength, Generator& generator) {
  const auto gain = static_cast<float>(1 + strength * draw_amount(generator));
  const auto offset = static_cast<float>(strength * draw_amount(generator));
  const auto bend = static_cast<float>(2 * strength * draw_amount(generator));
  // Like a gamma curve, but for values of either sign. The slope of x^2 / (2 + |x|) stays below 1, so order is kept.
  for (float& x : values) x = gain * (x + bend * x * x / (2 + std::abs(x))) + offset;

  if (generator.uniform() >= noisy_share) return;
  const double noise = 2 * strength * generator.uniform();
  for (float& x : values) x += static_cast<float>(generator.uniform(-noise, noise));
}

}  // namespace

Matrix draw_deformation(const Plan& plan, double fraction, Generator& generator) {
  const Augmentation& most = plan.augmentation;
  Matrix matrix = {};
  for (int axis = 0; axis < 3; ++axis) matrix[axis][axis] = most.mirror && generator.below(2) == 1 ? -1 : 1;
  if (generator.uniform() >= deformed_share * (1 - fraction)) return matrix;

  // Thick slices, or very few, say too little about what lies between them: they are changed only in their plane.
  const double finest = std::min({plan.spacing[0], plan.spacing[1], plan.spacing[2]});
  const auto is_fine = [&](int axis) { return plan.spacing[axis] < 2.5 * finest && plan.patch_size[axis] >= 8; };
  const double zoom = generator.uniform(-1, 1);
  for (int axis = 0; axis < 3; ++axis) {
    if (is_fine(axis)) matrix[axis][axis] *= std::pow(1 + most.scale, (2 * zoom + generator.uniform(-1, 1)) / 3);
  }
  for (int a = 0; a < 3; ++a) {
    const int b = (a + 1) % 3;
    if (is_fine(a) && is_fine(b)) rotate(matrix, a, b, draw_amount(generator) * most.rotation * std::numbers::pi / 180);
  }
  // So far the matrix maps millimetres to millimetres. This makes it map voxels to voxels.
  for (int row = 0; row < 3; ++row) {
    for (int column = 0; column < 3; ++column) matrix[row][column] *= plan.spacing[column] / plan.spacing[row];
  }
  return matrix;
}

Transform random_intensities(const Plan& plan) {
  std::vector<double> strengths(plan.channels.size());
  for (std::size_t c = 0; c < strengths.size(); ++c) {
    // Absolute units vary less from scan to scan.
    strengths[c] = plan.augmentation.intensity * (plan.channels[c].is_absolute() ? 0.5 : 1);
  }
  return [strengths](Sample patch, Generator& generator) {
    const std::size_t voxels = spatial_size(patch.image.shape()).product();
    for (std::size_t c = 0; c < strengths.size(); ++c) {
      disturb_intensities({patch.image.data<float>() + c * voxels, voxels}, strengths[c], generator);
    }
    return patch;
  };
}

}  // namespace voxgrad::segment
