#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <span>
#include <voxgrad/intensity_transforms.hpp>

#include "transforms/working_sample.hpp"
#include "voxels/smooth.hpp"
#include "voxels/statistics.hpp"

namespace voxgrad {
namespace {

using namespace data;
using detail::fixed_step, detail::identify, detail::random_step, detail::require, detail::require_interval,
    detail::WorkingSample;

using Values = std::span<float>;

Values values_of(WorkingSample& work) {
  Tensor& image = work.own_image();
  return {image.data<float>(), static_cast<std::size_t>(image.numel())};
}

/// A step that changes the values of each channel, or of the whole image at once.
detail::TransformStep change_values(std::string identity, bool channel_wise,
                                    const std::function<void(Values)>& change) {
  return fixed_step(std::move(identity), [=](WorkingSample& work) {
    const Values all = values_of(work);
    const std::size_t length = channel_wise ? work.size().product() : all.size();
    for (std::size_t first = 0; first < all.size(); first += length) change(all.subspan(first, length));
  });
}

double draw(Interval interval, Generator& generator) { return generator.uniform(interval.low, interval.high); }

void normalize(Values values, const NormalizeIntensityOptions& options) {
  const auto counts = [&](float value) { return !options.nonzero || value != 0; };
  double count = 0;
  double sum = 0;
  for (const float value : values) {
    count += counts(value) ? 1 : 0;
    sum += value;
  }
  if (count == 0) return;
  const double mean = sum / count;
  double squares = 0;
  for (const float value : values) squares += counts(value) ? (value - mean) * (value - mean) : 0;

  const double subtrahend = options.subtrahend.value_or(mean);
  const double divisor = options.divisor.value_or(std::sqrt(squares / count));
  const double scale = divisor == 0 ? 1 : 1 / divisor;
  for (float& value : values) value = counts(value) ? (value - subtrahend) * scale : 0;
}

void scale_range(Values values, const ScaleIntensityRangeOptions& options) {
  const double width = options.a_max - options.a_min;
  const double scale = width == 0 ? 1 : (options.b_max - options.b_min) / width;
  for (float& value : values) value = (value - options.a_min) * scale + options.b_min;
  if (!options.clip) return;
  const float low = std::min(options.b_min, options.b_max);
  const float high = std::max(options.b_min, options.b_max);
  for (float& value : values) value = std::clamp(value, low, high);
}

void scale_percentiles(Values values, const ScaleIntensityRangePercentilesOptions& options) {
  std::vector<float> sorted(values.begin(), values.end());
  std::erase_if(sorted, [](float value) { return std::isnan(value); });
  if (sorted.empty()) return;
  const double low = percentile(sorted, options.lower);
  scale_range(values, {low, percentile(sorted, options.upper), options.b_min, options.b_max, options.clip});
}

void adjust_contrast(Values values, float gamma) {
  const auto [low, high] = std::ranges::minmax(values);
  const float range = high - low;
  for (float& value : values) value = std::pow((value - low) / (range + 1e-7F), gamma) * range + low;
}

/// table[n][i] is the Legendre polynomial of degree n at voxel i of an axis that runs from -1 to 1.
std::vector<std::vector<float>> legendre_table(int degree, std::int64_t length) {
  std::vector table(degree + 1, std::vector<float>(length, 1));
  for (std::int64_t i = 0; i < length; ++i) {
    const double x = table[1][i] = length == 1 ? -1 : 2.0 * i / (length - 1) - 1;
    for (int n = 2; n <= degree; ++n) table[n][i] = ((2 * n - 1) * x * table[n - 1][i] - (n - 1) * table[n - 2][i]) / n;
  }
  return table;
}

void apply_bias_field(WorkingSample& work, Generator& generator, const RandBiasFieldOptions& options) {
  struct Term {
    Int3 degrees;
    float coefficient;
  };
  std::vector<Term> terms;
  for_each_voxel(options.degree + 1, [&](Int3 degrees, std::int64_t) {
    if (degrees.d + degrees.h + degrees.w > options.degree) return;
    terms.push_back({degrees, static_cast<float>(draw(options.coeff_range, generator))});
  });

  const Int3 size = work.size();
  const Values values = values_of(work);
  const std::array tables = {legendre_table(options.degree, size.d), legendre_table(options.degree, size.h),
                             legendre_table(options.degree, size.w)};
  std::vector<float> row(size.w);
  for_each_voxel({size.d, size.h, 1}, [&](Int3 first, std::int64_t row_number) {
    std::ranges::fill(row, 0);
    for (const auto& [degrees, coefficient] : terms) {
      const float factor = coefficient * tables[0][degrees.d][first.d] * tables[1][degrees.h][first.h];
      for (std::int64_t w = 0; w < size.w; ++w) row[w] += factor * tables[2][degrees.w][w];
    }
    for (float& value : row) value = std::exp(value);
    for (std::size_t start = row_number * size.w; start < values.size(); start += size.product()) {
      for (std::int64_t w = 0; w < size.w; ++w) values[start + w] *= row[w];
    }
  });
}

void smooth(WorkingSample& work, Double3 sigma) { work.own_image() = gaussian_smooth(work.view().image, sigma); }

detail::TransformStep map_labels(const std::vector<std::int32_t>& from, const std::vector<std::int32_t>& to) {
  require(from.size() == to.size(), "MapLabelValue", "as many target_labels as orig_labels");
  std::map<std::int32_t, std::int32_t> table;
  for (std::size_t i = 0; i < from.size(); ++i) table[from[i]] = to[i];
  return fixed_step(identify("MapLabelValue", from, to), [table](WorkingSample& work) {
    Tensor& labels = work.own_sample().labels;
    if (!labels.defined()) return;
    require(labels.dtype() == DType::Int32, "MapLabelValue", "labels that are integers, but they are floats");
    for (std::int32_t& label : std::span(labels.data<std::int32_t>(), labels.numel())) {
      if (const auto found = table.find(label); found != table.end()) label = found->second;
    }
  });
}

}  // namespace

NormalizeIntensity::NormalizeIntensity(const NormalizeIntensityOptions& options)
    : Transform(change_values(
          identify("NormalizeIntensity", options.subtrahend, options.divisor, options.nonzero, options.channel_wise),
          options.channel_wise, [=](Values values) { normalize(values, options); })) {}

ScaleIntensityRange::ScaleIntensityRange(const ScaleIntensityRangeOptions& options)
    : Transform(change_values(
          identify("ScaleIntensityRange", options.a_min, options.a_max, options.b_min, options.b_max, options.clip),
          false, [=](Values values) { scale_range(values, options); })) {}

ScaleIntensityRangePercentiles::ScaleIntensityRangePercentiles(const ScaleIntensityRangePercentilesOptions& options)
    : Transform(change_values(identify("ScaleIntensityRangePercentiles", options.lower, options.upper, options.b_min,
                                       options.b_max, options.clip, options.channel_wise),
                              options.channel_wise, [=](Values values) { scale_percentiles(values, options); })) {
  require(0 <= options.lower && options.lower <= options.upper && options.upper <= 100,
          "ScaleIntensityRangePercentiles", "0 <= lower <= upper <= 100");
}

RandScaleIntensity::RandScaleIntensity(const RandScaleIntensityOptions& options)
    : Transform(random_step("RandScaleIntensity", options.prob, [=](WorkingSample& work, Generator& generator) {
        const float gain = 1 + generator.uniform(-options.factors, options.factors);
        for (float& value : values_of(work)) value *= gain;
      })) {}

RandShiftIntensity::RandShiftIntensity(const RandShiftIntensityOptions& options)
    : Transform(random_step("RandShiftIntensity", options.prob, [=](WorkingSample& work, Generator& generator) {
        const float offset = generator.uniform(-options.offsets, options.offsets);
        for (float& value : values_of(work)) value += offset;
      })) {}

RandGaussianNoise::RandGaussianNoise(const RandGaussianNoiseOptions& options)
    : Transform(random_step("RandGaussianNoise", options.prob, [=](WorkingSample& work, Generator& generator) {
        const float deviation = options.sample_std ? generator.uniform(0, options.std) : options.std;
        const float mean = options.mean;
        const Values values = values_of(work);
        const Tensor noise = randn({std::ssize(values)}, DType::Float32, generator);
        const float* next = noise.data<float>();
        for (float& value : values) value += mean + deviation * *next++;
      })) {
  require(options.std >= 0, "RandGaussianNoise", "a std of 0 or more");
}

GaussianSmooth::GaussianSmooth(Double3 sigma)
    : Transform(fixed_step(identify("GaussianSmooth", sigma), [=](WorkingSample& work) { smooth(work, sigma); })) {
  require(sigma.d >= 0 && sigma.h >= 0 && sigma.w >= 0, "GaussianSmooth", "a sigma of 0 or more");
}

RandGaussianSmooth::RandGaussianSmooth(const RandGaussianSmoothOptions& options)
    : Transform(random_step("RandGaussianSmooth", options.prob, [=](WorkingSample& work, Generator& generator) {
        smooth(work, {draw(options.sigma, generator), draw(options.sigma, generator), draw(options.sigma, generator)});
      })) {
  require_interval("RandGaussianSmooth", "sigma", options.sigma, 0);
}

AdjustContrast::AdjustContrast(double gamma)
    : Transform(change_values(identify("AdjustContrast", gamma), false,
                              [=](Values values) { adjust_contrast(values, gamma); })) {
  require(gamma > 0, "AdjustContrast", "a gamma above 0");
}

RandAdjustContrast::RandAdjustContrast(const RandAdjustContrastOptions& options)
    : Transform(random_step("RandAdjustContrast", options.prob, [=](WorkingSample& work, Generator& generator) {
        adjust_contrast(values_of(work), draw(options.gamma, generator));
      })) {
  require_interval("RandAdjustContrast", "gamma", options.gamma, 0);
}

RandBiasField::RandBiasField(const RandBiasFieldOptions& options)
    : Transform(random_step("RandBiasField", options.prob, [=](WorkingSample& work, Generator& generator) {
        apply_bias_field(work, generator, options);
      })) {
  require(options.degree >= 1 && options.degree <= 20, "RandBiasField", "a degree from 1 to 20");
  require_interval("RandBiasField", "coeff_range", options.coeff_range, -std::numeric_limits<double>::infinity());
}

MapLabelValue::MapLabelValue(const std::vector<std::int32_t>& orig_labels,
                             const std::vector<std::int32_t>& target_labels)
    : Transform(map_labels(orig_labels, target_labels)) {}

}  // namespace voxgrad
