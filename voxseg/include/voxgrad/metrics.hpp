// How well a segmentation matches the truth: the Dice score, from the framework, and the distance of surfaces.
#pragma once
#include <array>
#include <optional>
#include <voxgrad/dice.hpp>

namespace voxgrad {

struct HausdorffOptions {
  double percentile = 100;                       ///< 95 forgives a few stray voxels
  std::array<double, 3> voxel_size = {1, 1, 1};  ///< along x, y, z (W, H, D), as `VolumeGeometry` gives it
  /// `VolumeGeometry::affine()`, to use instead of `voxel_size`. It is also right for a scan whose axes are not at
  /// right angles, such as CT with a tilted gantry.
  std::optional<std::array<std::array<double, 4>, 4>> affine = {};
};

/// How far apart the surfaces of two masks (D, H, W) are, in the unit of `voxel_size`. Each surface voxel of one mask
/// has a distance to the other's surface; this is the percentile of those distances, in the direction where it is
/// larger. A mask is what is not zero. NaN if either is empty.
double hausdorff_distance(const Tensor& a, const Tensor& b, const HausdorffOptions& options = {});

}  // namespace voxgrad
