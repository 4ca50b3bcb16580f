#include <cmath>
#include <voxgrad/metrics.hpp>

#include "checks.hpp"
#include "metrics/surface.hpp"
#include "voxels/affine.hpp"

namespace voxgrad {
namespace {

segment::Surface surface_of(const Tensor& mask) {
  const Tensor inside = mask.to(DType::Bool).contiguous();
  segment::Surface surface;
  segment::for_each_surface_voxel(inside.data<bool>(), segment::spatial_size(mask.shape()), false,
                                  [&](bool /*label*/, std::int64_t offset) { surface.push_back(offset); });
  return surface;
}

}  // namespace

double hausdorff_distance(const Tensor& a, const Tensor& b, const HausdorffOptions& options) {
  check_defined("hausdorff_distance", "a", a);
  if (a.dim() != 3) fail("hausdorff_distance: expected masks of shape (D, H, W), but got {}", to_string(a.shape()));
  check_shape("hausdorff_distance", "b", b, a.shape());
  if (std::isnan(options.percentile) || options.percentile < 0 || options.percentile > 100) {
    fail("hausdorff_distance: expected a percentile from 0 to 100, but got {}", options.percentile);
  }
  Affine affine = identity_affine;
  for (int axis = 0; axis < 3; ++axis) {
    const double length = affine[axis][axis] = options.voxel_size[axis];
    if (!std::isfinite(length) || length <= 0) fail("hausdorff_distance: a voxel size is above 0, but got {}", length);
  }
  if (options.affine) {
    affine = *options.affine;
    if (!std::isnormal(segment::voxel_volume(affine))) {
      fail("hausdorff_distance: expected a finite affine with three independent axes");
    }
    for (int row = 0; row < 3; ++row) affine[row][3] = 0;  // the origin changes no distance
  }
  return segment::surface_distance(surface_of(a), surface_of(b), segment::spatial_size(a.shape()), affine,
                                   options.percentile);
}

}  // namespace voxgrad
