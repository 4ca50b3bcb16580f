// Transforms that move voxels. Each keeps the sample's geometry true: a voxel stays at its place in the world.
#pragma once
#include <optional>
#include <string>
#include <voxgrad/transform.hpp>

namespace voxgrad {

/// What a position outside the image reads.
enum class GridSamplePadMode {
  Zeros,       ///< 0 0 | a b c | 0 0
  Border,      ///< a a | a b c | c c
  Reflection,  ///< b a | a b c | c b
};

/// How labels are read between voxels. The image is always interpolated linearly.
enum class LabelMode {
  Nearest,
  Vote,  ///< the eight nearest voxels vote, with the weights of linear interpolation, which gives smoother outlines
};

/// Exchanges and reverses axes, so that D, H and W point as near as they can to the three letters: to the patient's
/// right (R) or left (L), front (A) or back (P), and head (S) or feet (I). "SAR" is how NIfTI files are usually stored.
struct Orientation : Transform {
  explicit Orientation(const std::string& axcodes);
};

struct SpacingOptions {
  GridSamplePadMode padding_mode = GridSamplePadMode::Border;
  LabelMode label_mode = LabelMode::Nearest;
};

/// Resamples to voxels of `pixdim` millimetres. An axis whose `pixdim` is 0 or less keeps its spacing. The first
/// voxel keeps its place, unless the axes are not exactly at right angles: then the new grid has right angles, and is
/// centred on the old one.
struct Spacing : Transform {
  explicit Spacing(Double3 pixdim, const SpacingOptions& options = {});
};

/// Covers the same field of view with `spatial_size` voxels. Where it shrinks it averages, so noise does not alias as
/// it does under `Spacing`. The labels vote. It does not merge with other spatial transforms.
struct AntialiasedResize : Transform {
  explicit AntialiasedResize(Int3 spatial_size);
};

/// Reverses these axes, where 0 is D.
struct Flip : Transform {
  explicit Flip(const Shape& spatial_axis = {0, 1, 2});
};

struct RandFlipOptions {
  double prob = 0.1;
  Shape spatial_axis = {0, 1, 2};  ///< all are reversed together; for independent flips, use one RandFlip for each
};

struct RandFlip : Transform {
  explicit RandFlip(const RandFlipOptions& options = {});
};

struct AffineResampleOptions {
  std::optional<Int3> spatial_size = {};  ///< of the result; by default that of the input
  GridSamplePadMode padding_mode = GridSamplePadMode::Zeros;
  LabelMode label_mode = LabelMode::Nearest;
};

/// Voxel (d, h, w) of the result shows the position `matrix` * (d, h, w, 1) of the input.
struct AffineResample : Transform {
  explicit AffineResample(const Affine& matrix, const AffineResampleOptions& options = {});
};

/// Each range r stands for a value drawn from -r to r. The changes are made about the centre, and are measured in
/// voxels, so use `Spacing` first if the voxels are far from cubes.
struct RandAffineOptions {
  double prob = 0.1;
  Double3 rotate_range = 0;     ///< radians, about each axis
  double shear_range = 0;       ///< for each of the six pairs of axes
  Double3 translate_range = 0;  ///< voxels
  Double3 scale_range = 0;      ///< the step between voxels is multiplied by 1 plus this
  std::optional<Int3> spatial_size = {};
  GridSamplePadMode padding_mode = GridSamplePadMode::Reflection;
  LabelMode label_mode = LabelMode::Nearest;
};

/// Rotates, shears, shifts and scales at random.
struct RandAffine : Transform {
  explicit RandAffine(const RandAffineOptions& options = {});
};

struct Rand3DElasticOptions {
  Interval sigma_range = {5, 7};         ///< the width of the bumps, in voxels
  Interval magnitude_range = {50, 150};  ///< voxels move by about 0.086 * magnitude / sigma^1.5 along each axis
  double prob = 0.1;
  GridSamplePadMode padding_mode = GridSamplePadMode::Reflection;
  LabelMode label_mode = LabelMode::Nearest;
};

/// Moves each voxel by a smooth random field: uniform noise, blurred by a Gaussian and multiplied by the magnitude.
struct Rand3DElastic : Transform {
  explicit Rand3DElastic(const Rand3DElasticOptions& options = {});
};

}  // namespace voxgrad
