#pragma once
#include <span>
#include <vector>

namespace voxgrad::data {

/// The value below which `percent` of the values lie, interpolated as NumPy does. Reorders them. There is at least one.
double percentile(std::span<float> values, double percent);

/// Of at least one value. With an even count, the lower of the middle two, so that it is always a value that occurs.
double median(std::vector<double> values);

/// The mean of the values that are not NaN, or NaN if there are none.
double nan_mean(std::span<const double> values);

}  // namespace voxgrad::data
