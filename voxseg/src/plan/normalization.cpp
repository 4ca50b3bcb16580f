#include "plan/normalization.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "voxels/statistics.hpp"

namespace voxgrad::segment {
namespace {

/// The window's low end becomes 0, so that padding looks like air and not like an organ.
void apply_window(std::span<float> values, Range window) {
  const double scale = 4 / (window.high - window.low);
  for (float& value : values) value = (std::clamp<double>(value, window.low, window.high) - window.low) * scale;
}

void map_to_unit(std::span<float> values, Range range) {
  const double scale = range.high > range.low ? 1 / (range.high - range.low) : 1;
  for (float& value : values) value = (value - range.low) * scale;
}

/// Turns equal ratios into equal steps. asinh grows like a logarithm, but is linear near 0, where there is only noise.
void take_logarithm(std::span<float> values) {
  std::vector<float> sample = sample_of(values);
  const Range tissue = tissue_range(sample);
  if (tissue.low >= tissue.high) return;
  const double scale = 4 / (tissue.high - tissue.low);
  for (float& value : values) value = std::asinh((value - tissue.low) * scale);
}

/// A z-score whose mean and deviation are taken without the outliers. Values past 3 deviations are then compressed and
/// not clipped, because a small bright lesion is an outlier too.
void standardize(std::span<float> values) {
  std::vector<float> sample = sample_of(values);
  const Range usual = usual_range(sample);
  if (usual.low < usual.high) {
    for (float& value : sample) value = std::clamp<double>(value, usual.low, usual.high);
  }
  double mean = 0;
  for (const float value : sample) mean += value;
  mean /= static_cast<double>(sample.size());
  double variance = 0;
  for (const float value : sample) variance += (value - mean) * (value - mean) / static_cast<double>(sample.size());

  constexpr double knee = 3;
  const double scale = variance > 0 ? 1 / std::sqrt(variance) : 1;
  for (float& value : values) {
    const double z = (value - mean) * scale;
    value = std::abs(z) <= knee ? z : std::copysign(knee + std::log1p(std::abs(z) - knee), z);
  }
}

}  // namespace

Range usual_range(std::span<float> sample) { return {percentile(sample, 0.5), percentile(sample, 99.5)}; }

Range tissue_range(std::span<float> sample) {
  const Range usual = usual_range(sample);
  double mean = 0;
  for (const float value : sample) mean += std::clamp<double>(value, usual.low, usual.high) / std::ssize(sample);
  const auto below = std::count_if(sample.begin(), sample.end(), [&](float value) { return value <= mean; });
  return {usual.low, percentile(sample, 50 + 50.0 * below / std::ssize(sample))};
}

bool looks_like_ct(Range usual) {
  // In Hounsfield units air is -1000, scanners pad with values down to -3024, and little is brighter than bone.
  return usual.low > -3100 && usual.low < -700 && usual.high > -200 && usual.high < 4000;
}

std::vector<float> sample_of(std::span<const float> values) {
  constexpr std::size_t enough = 1 << 17;
  if (values.size() <= enough) return {values.begin(), values.end()};
  // One value is taken from each of so many equal stretches. Its place in the stretch varies, because a fixed step that
  // is a multiple of the row length would sample a single column.
  std::vector<float> sample(enough);
  const std::size_t stretch = values.size() / enough;
  for (std::size_t i = 0; i < enough; ++i) sample[i] = values[i * values.size() / enough + i * 7919 % stretch];
  return sample;
}

void normalize(Tensor& image, const std::vector<PlanChannel>& channels) {
  const std::int64_t voxels = spatial_size(image.shape()).product();
  float* first = image.data<float>();
  for (const PlanChannel& channel : channels) {
    const std::span values(std::exchange(first, first + voxels), voxels);
    switch (channel.normalization) {
      case Normalization::PerCaseLog: take_logarithm(values); [[fallthrough]];
      case Normalization::PerCase: standardize(values); break;
      case Normalization::Window: apply_window(values, channel.window); break;
      case Normalization::MinMax: map_to_unit(values, {std::ranges::min(values), std::ranges::max(values)}); break;
      case Normalization::Rgb: map_to_unit(values, {0, 255}); break;
      case Normalization::None: break;
    }
  }
}

}  // namespace voxgrad::segment
