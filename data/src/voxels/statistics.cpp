#include "voxels/statistics.hpp"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <functional>
#include <iterator>

namespace voxgrad::data {

double percentile(std::span<float> values, double percent) {
  assert(!values.empty());
  const double rank = percent / 100 * static_cast<double>(values.size() - 1);
  const auto below = values.begin() + static_cast<std::ptrdiff_t>(rank);
  const auto above = std::min(below + 1, values.end() - 1);
  // Near either end, a heap of the few values beyond the percentile is several times as fast as partitioning them all.
  if (percent < 1) {
    std::partial_sort(values.begin(), above + 1, values.end());
  } else if (percent > 99) {
    std::partial_sort(values.rbegin(), std::reverse_iterator(below), values.rend(), std::greater());
  } else {
    std::nth_element(values.begin(), below, values.end());
    std::iter_swap(above, std::min_element(above, values.end()));
  }
  return std::lerp(static_cast<double>(*below), static_cast<double>(*above), rank - std::floor(rank));
}

double median(std::vector<double> values) {
  assert(!values.empty());
  std::sort(values.begin(), values.end());
  return values[(values.size() - 1) / 2];
}

double nan_mean(std::span<const double> values) {
  double sum = 0;
  double count = 0;
  for (const double value : values) {
    if (std::isnan(value)) continue;
    sum += value;
    ++count;
  }
  return count > 0 ? sum / count : NAN;
}

}  // namespace voxgrad::data
