// Reading an image and its labels at positions that are not their own grid. Every spatial transform comes down to this.
// Positions are (d, h, w), in voxels.
#pragma once
#include <optional>
#include <vector>
#include <voxgrad/spatial_transforms.hpp>

#include "voxels/grid.hpp"

namespace voxgrad::data {

/// One stage of the way from a voxel of the result to its position in the source: p -> matrix * (p + displacement(p)).
struct WarpStage {
  /// (D, H, W, 3) or undefined. It is known at every `displacement_step`-th voxel, and is interpolated in between.
  Tensor displacement = {};
  double displacement_step = 1;
  Affine matrix = identity_affine;
  /// If the new position lies outside a volume of this size, the voxel is 0. That is how padding is done.
  std::optional<Int3> bounds = {};
  std::array<double, 3> slack = {};  ///< how far outside a position may lie and still count
};

struct Warp {
  Int3 size = 0;                       ///< of the result
  std::vector<WarpStage> stages = {};  ///< from the result towards the source
  GridSamplePadMode padding_mode = GridSamplePadMode::Zeros;
  LabelMode label_mode = LabelMode::Nearest;
};

struct Voxels {
  Tensor image = {};   ///< Float32, (C, D, H, W), contiguous
  Tensor labels = {};  ///< Int32, (D, H, W), contiguous
};

/// Either of the two may be undefined, and then stays so.
Voxels apply_warp(const Voxels& source, const Warp& warp);

}  // namespace voxgrad::data
