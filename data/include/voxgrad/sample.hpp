// What datasets hold, transforms change and loaders stack.
#pragma once
#include <filesystem>
#include <optional>
#include <string>
#include <vector>
#include <voxgrad/labeled_batch.hpp>
#include <voxgrad/volume.hpp>

namespace voxgrad {

/// The grid that a sample had before it was transformed.
struct OriginalGrid {
  Int3 size = 0;
  VolumeGeometry geometry = {};
  /// False after a change that the sample's geometry does not describe, such as an elastic deformation.
  bool is_reachable = true;
};

/// One scan, or one patch of it, with its target and its place in space.
struct Sample {
  Tensor image = {};  ///< Float32, (C, D, H, W)
  /// The target, or undefined. Its dtype and its axes say what it is:
  ///
  ///   integers, (D, H, W)                  a mask. It moves with the image, and keeps its values
  ///   floats, (D, H, W) or (C, D, H, W)    a volume on the image's grid. It is interpolated as the image is
  ///   no axes, or one                      a class, a number or a vector. Spatial transforms leave it as it is
  ///
  /// A transform or a dataset returns it as Int32 or Float32.
  Tensor labels = {};
  VolumeGeometry geometry = {};
  std::string name = {};
  std::optional<OriginalGrid> original = {};  ///< set by the first transform, for `to_original_grid`
};

/// Stacks samples of one shape. The batch has their names, and labels if they have.
LabeledBatch collate(const std::vector<Sample>& samples);

/// Takes a prediction for a transformed sample back to the grid of its scan, ready for `write_nifti`. The prediction is
/// (C, D, H, W) or (D, H, W), of the sample's size. Floats are interpolated linearly, and whole numbers are taken from
/// the nearest voxel. What the sample does not cover, because it was cropped, is 0.
Volume to_original_grid(const Tensor& prediction, const Sample& sample);

/// The files of one case.
struct CaseFiles {
  std::string name = {};                           ///< if it is empty, the first image's name is used
  std::vector<std::filesystem::path> images = {};  ///< one file, or one for each channel
  std::filesystem::path labels = {};               ///< empty if there is no mask
};

}  // namespace voxgrad
