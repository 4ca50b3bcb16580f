// Transforms that change values and move no voxel. A random one is applied with the probability `prob`.
#pragma once
#include <cstdint>
#include <optional>
#include <vector>
#include <voxgrad/transform.hpp>

namespace voxgrad {

struct NormalizeIntensityOptions {
  std::optional<double> subtrahend = {};  ///< by default the mean
  std::optional<double> divisor = {};     ///< by default the standard deviation
  bool nonzero = false;                   ///< leave zeros out of the statistics, and leave them 0
  bool channel_wise = false;
};

/// (x - mean) / deviation
struct NormalizeIntensity : Transform {
  explicit NormalizeIntensity(const NormalizeIntensityOptions& options = {});
};

struct ScaleIntensityRangeOptions {
  double a_min = 0;
  double a_max = 1;
  double b_min = 0;
  double b_max = 1;
  bool clip = false;
};

/// Maps `a_min` to `b_min` and `a_max` to `b_max`. With `clip` it is a window, as for CT.
struct ScaleIntensityRange : Transform {
  explicit ScaleIntensityRange(const ScaleIntensityRangeOptions& options);
};

struct ScaleIntensityRangePercentilesOptions {
  double lower = 0;  ///< from 0 to 100
  double upper = 100;
  double b_min = 0;
  double b_max = 1;
  bool clip = false;
  bool channel_wise = false;
};

/// The same, from two percentiles of each image.
struct ScaleIntensityRangePercentiles : Transform {
  explicit ScaleIntensityRangePercentiles(const ScaleIntensityRangePercentilesOptions& options = {});
};

struct RandScaleIntensityOptions {
  double factors = 0.1;
  double prob = 0.1;
};

/// x * (1 + f), with f drawn from -factors to factors.
struct RandScaleIntensity : Transform {
  explicit RandScaleIntensity(const RandScaleIntensityOptions& options = {});
};

struct RandShiftIntensityOptions {
  double offsets = 0.1;
  double prob = 0.1;
};

/// x + o, with o drawn from -offsets to offsets.
struct RandShiftIntensity : Transform {
  explicit RandShiftIntensity(const RandShiftIntensityOptions& options = {});
};

struct RandGaussianNoiseOptions {
  double prob = 0.1;
  double mean = 0;
  double std = 0.1;
  bool sample_std = true;  ///< draw the deviation from 0 to `std` for each sample
};

struct RandGaussianNoise : Transform {
  explicit RandGaussianNoise(const RandGaussianNoiseOptions& options = {});
};

/// Blurs with a Gaussian of `sigma` voxels. Outside the image it sees zeros.
struct GaussianSmooth : Transform {
  explicit GaussianSmooth(Double3 sigma = 1);
};

struct RandGaussianSmoothOptions {
  Interval sigma = {0.25, 1.5};  ///< drawn for each axis
  double prob = 0.1;
};

struct RandGaussianSmooth : Transform {
  explicit RandGaussianSmooth(const RandGaussianSmoothOptions& options = {});
};

/// A gamma curve: it maps the image's range to 0 to 1, raises that to the power `gamma`, and maps it back.
struct AdjustContrast : Transform {
  explicit AdjustContrast(double gamma);
};

struct RandAdjustContrastOptions {
  double prob = 0.1;
  Interval gamma = {0.5, 4.5};
};

struct RandAdjustContrast : Transform {
  explicit RandAdjustContrast(const RandAdjustContrastOptions& options = {});
};

struct RandBiasFieldOptions {
  int degree = 3;
  Interval coeff_range = {0, 0.1};
  double prob = 0.1;
};

/// Multiplies by a smooth field, as the uneven sensitivity of an MR coil does. The field is the exponential of a random
/// sum of products of Legendre polynomials.
struct RandBiasField : Transform {
  explicit RandBiasField(const RandBiasFieldOptions& options = {});
};

/// Replaces each of `orig_labels` with the entry of `target_labels` at the same place. Other labels stay.
struct MapLabelValue : Transform {
  MapLabelValue(const std::vector<std::int32_t>& orig_labels, const std::vector<std::int32_t>& target_labels);
};

}  // namespace voxgrad
