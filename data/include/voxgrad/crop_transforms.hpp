// Transforms that cut a box out of a sample, or add a border to it. A size of 0 or less stands for the whole axis.
#pragma once
#include <vector>
#include <voxgrad/transform.hpp>

namespace voxgrad {

/// The voxels from `roi_start` up to, but without, `roi_end`, as far as the sample has them.
struct SpatialCrop : Transform {
  SpatialCrop(Int3 roi_start, Int3 roi_end);
};

/// The middle of the sample. An axis that is shorter than `roi_size` stays as it is, here and in `RandSpatialCrop`.
struct CenterSpatialCrop : Transform {
  explicit CenterSpatialCrop(Int3 roi_size);
};

/// A box of this size at a random place.
struct RandSpatialCrop : Transform {
  explicit RandSpatialCrop(Int3 roi_size);
};

struct CropForegroundOptions {
  Int3 margin = 0;           ///< voxels to keep on each side; past the sample's edge they are 0
  double threshold = 0;      ///< the foreground is where any channel is above this
  bool from_labels = false;  ///< or, with this, where the label is
};

/// The smallest box around the foreground. A sample that has none stays whole.
struct CropForeground : Transform {
  explicit CropForeground(const CropForegroundOptions& options = {});
};

struct RandCropByPosNegLabelOptions {
  double pos = 1;  ///< the weight of centring on a voxel whose label is above 0
  double neg = 1;  ///< and on any other voxel
};

/// One box that is centred on a random voxel of the foreground or of the background, and is then moved to lie inside
/// the sample. The sample must be at least as large as the box, so put `SpatialPad` first.
struct RandCropByPosNegLabel : Transform {
  explicit RandCropByPosNegLabel(Int3 spatial_size, const RandCropByPosNegLabelOptions& options = {});
};

struct RandCropByLabelClassesOptions {
  std::vector<double> ratios = {};  ///< the weight of label 0, 1, 2, ...; by default all that occur weigh the same
};

/// The same, but it draws a label first, so that a small structure is seen as often as a large one.
struct RandCropByLabelClasses : Transform {
  explicit RandCropByLabelClasses(Int3 spatial_size, const RandCropByLabelClassesOptions& options = {});
};

/// Adds zeros on both sides of each axis that is shorter than `spatial_size`.
struct SpatialPad : Transform {
  explicit SpatialPad(Int3 spatial_size);
};

/// Adds zeros on both sides until each size is a multiple of `k`, as a U-Net needs.
struct DivisiblePad : Transform {
  explicit DivisiblePad(Int3 k);
};

/// Crops or pads each axis about its middle, to exactly `spatial_size`.
struct ResizeWithPadOrCrop : Transform {
  explicit ResizeWithPadOrCrop(Int3 spatial_size);
};

}  // namespace voxgrad
