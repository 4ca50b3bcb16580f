// Random affine and elastic deformations.
#include <algorithm>
#include <cmath>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/spatial_transforms.hpp>

#include "transforms/working_sample.hpp"
#include "voxels/affine.hpp"
#include "voxels/smooth.hpp"

namespace voxgrad {
namespace {

using namespace data;
using detail::require, detail::WorkingSample;

Affine rotation_about(int axis, double angle) {
  const int a = (axis + 1) % 3;
  const int b = (axis + 2) % 3;
  Affine matrix = identity_affine;
  matrix[a][a] = matrix[b][b] = std::cos(angle);
  matrix[b][a] = std::sin(angle);
  matrix[a][b] = -std::sin(angle);
  return matrix;
}

/// rotation * shear * translation * scale, which is MONAI's order.
Affine draw_affine(const RandAffineOptions& options, Generator& generator) {
  const auto draw = [&](double range) { return generator.uniform(-range, range); };
  Affine matrix = identity_affine;
  for (int axis = 0; axis < 3; ++axis)
    matrix = multiply(matrix, rotation_about(axis, draw(options.rotate_range[axis])));
  for (int row = 0; row < 3; ++row) {
    for (const int column : {(row + 1) % 3, (row + 2) % 3}) {
      Affine shear = identity_affine;
      shear[row][column] = draw(options.shear_range);
      matrix = multiply(matrix, shear);
    }
  }
  Affine shift_and_scale = identity_affine;
  for (int axis = 0; axis < 3; ++axis) {
    shift_and_scale[axis][3] = draw(options.translate_range[axis]);
    shift_and_scale[axis][axis] = 1 + draw(options.scale_range[axis]);
  }
  return multiply(matrix, shift_and_scale);
}

Affine from_centre(Int3 size) { return translation({(size.d - 1) / 2.0, (size.h - 1) / 2.0, (size.w - 1) / 2.0}); }

void deform_affinely(WorkingSample& work, Generator& generator, const RandAffineOptions& options) {
  // The result has its size even when it is not deformed, so that all the samples of a batch have one shape.
  const bool is_drawn = generator.uniform() < options.prob;
  if (!is_drawn && !options.spatial_size) return;
  const Int3 size = options.spatial_size.value_or(work.size());
  const Affine matrix = is_drawn ? draw_affine(options, generator) : identity_affine;
  work.set_modes(options.padding_mode, options.label_mode);
  work.remap(size, multiply(from_centre(work.size()), multiply(matrix, invert(from_centre(size)))));
}

// Blurred noise has no detail finer than sigma. So it is drawn and blurred on a grid with a point at every `step`-th
// voxel, which is some thirty times less work, and is interpolated from there. A point of that grid stands for the mean
// of step^3 voxels of noise, whose deviation is smaller by the square root of their number.
void deform_elastically(WorkingSample& work, Generator& generator, const Rand3DElasticOptions& options) {
  const double magnitude = generator.uniform(options.magnitude_range.low, options.magnitude_range.high);
  const double sigma = generator.uniform(options.sigma_range.low, options.sigma_range.high);
  const double step = std::max(1.0, sigma / 2);
  Shape shape = {3};
  for (int axis = 0; axis < 3; ++axis) shape.push_back(std::ceil((work.size()[axis] - 1) / step) + 1);
  const Tensor noise = (rand(shape, DType::Float32, generator) - 0.5) * (2 * magnitude / std::pow(step, 1.5));
  work.set_modes(options.padding_mode, options.label_mode);
  work.displace(gaussian_smooth(noise.contiguous(), sigma / step).permute({1, 2, 3, 0}).contiguous(), step);
}

}  // namespace

RandAffine::RandAffine(const RandAffineOptions& options)
    : Transform(detail::random_step("RandAffine", 1, [=](WorkingSample& work, Generator& generator) {
        deform_affinely(work, generator, options);
      })) {
  require(options.prob >= 0 && options.prob <= 1, "RandAffine", "a prob from 0 to 1");
  for (int axis = 0; axis < 3; ++axis) {
    require(std::isfinite(options.rotate_range[axis] + options.shear_range + options.translate_range[axis]),
            "RandAffine", "finite ranges");
    require(std::abs(options.scale_range[axis]) < 1, "RandAffine", "a scale_range below 1, since it is added to 1");
  }
  detail::require_size("RandAffine", options.spatial_size.value_or(1));
}

Rand3DElastic::Rand3DElastic(const Rand3DElasticOptions& options)
    : Transform(detail::random_step("Rand3DElastic", options.prob, [=](WorkingSample& work, Generator& generator) {
        deform_elastically(work, generator, options);
      })) {
  detail::require_interval("Rand3DElastic", "sigma_range", options.sigma_range, 0);
  detail::require_interval("Rand3DElastic", "magnitude_range", options.magnitude_range, 0);
}

}  // namespace voxgrad
