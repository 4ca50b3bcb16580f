// How well a segmentation matches the truth.
#pragma once
#include <array>
#include <cstdint>
#include <optional>
#include <vector>
#include <voxgrad/tensor.hpp>

namespace voxgrad {

struct DiceOptions {
  std::int64_t ignore_index = -100;  ///< voxels with this true label do not count
};

/// 2 |P and T| / (|P| + |T|) for each class, from 0 up; NaN for a class that is in neither.
/// `prediction` and `truth` have one shape, and hold whole numbers in [0, classes).
std::vector<double> dice_scores(const Tensor& prediction, const Tensor& truth, std::int64_t classes,
                                const DiceOptions& options = {});

/// The mean of those scores, leaving out class 0 and classes that are in neither. NaN if that leaves none.
double mean_dice(const Tensor& prediction, const Tensor& truth, std::int64_t classes, const DiceOptions& options = {});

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
