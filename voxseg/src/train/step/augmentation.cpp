#include "train/step/augmentation.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>

namespace voxgrad::segment {
namespace {

constexpr double noisy_share = 0.15;
constexpr double offset_share = 0.3;

/// Thick slices, or very few, say too little about what lies between them: they are changed only in their plane.
bool is_fine(const Plan& plan, int axis) {
  return plan.spacing[axis] < 2.5 * std::ranges::min(plan.spacing) && plan.patch_size[axis] >= 8;
}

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

/// Makes the structures brighter or darker than they were, so that the network looks at their shape and texture too.
void offset_structures(std::span<float> values, const std::int32_t* classes, double most, Generator& generator) {
  if (most == 0 || generator.uniform() >= offset_share) return;
  const auto offset = static_cast<float>(most * draw_amount(generator));
  for (float& x : values) x += *classes++ > 0 ? offset : 0;
}

}  // namespace

Matrix draw_deformation(const Plan& plan, double fraction, Generator& generator) {
  const Augmentation& most = plan.augmentation;
  Matrix matrix = {};
  for (int axis = 0; axis < 3; ++axis) matrix[axis][axis] = most.mirror && generator.below(2) == 1 ? -1 : 1;
  // Interpolation blurs a patch, while the scans to be predicted are sharp, so the share falls along the schedule.
  if (generator.uniform() >= most.share * (1 - fraction) + most.final_share * fraction) return matrix;

  const double zoom = generator.uniform(-1, 1);
  for (int axis = 0; axis < 3; ++axis) {
    if (is_fine(plan, axis)) matrix[axis][axis] *= std::pow(1 + most.scale, (2 * zoom + generator.uniform(-1, 1)) / 3);
  }
  for (int a = 0; a < 3; ++a) {
    const int b = (a + 1) % 3;
    if (is_fine(plan, a) && is_fine(plan, b))
      rotate(matrix, a, b, draw_amount(generator) * most.rotation * std::numbers::pi / 180);
  }
  if (most.spin > 0 && is_fine(plan, 1) && is_fine(plan, 2)) {
    rotate(matrix, 1, 2, generator.uniform(-most.spin, most.spin) * std::numbers::pi / 180);
  }
  // So far the matrix maps millimetres to millimetres. This makes it map voxels to voxels.
  for (int row = 0; row < 3; ++row) {
    for (int column = 0; column < 3; ++column) matrix[row][column] *= plan.spacing[column] / plan.spacing[row];
  }
  return matrix;
}

Transform random_intensities(const Plan& plan) {
  return [channels = plan.channels, most = plan.augmentation](Sample patch, Generator& generator) {
    const std::size_t voxels = spatial_size(patch.image.shape()).product();
    for (std::size_t c = 0; c < channels.size(); ++c) {
      const std::span values(patch.image.data<float>() + c * voxels, voxels);
      const double strength = channels[c].is_absolute() ? 0.5 : 1;  // absolute units vary less from scan to scan
      offset_structures(values, patch.labels.data<std::int32_t>(), strength * most.structure_offset, generator);
      disturb_intensities(values, strength * most.intensity, generator);
    }
    return patch;
  };
}

}  // namespace voxgrad::segment
