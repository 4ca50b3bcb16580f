// The planner's rules for what goes into the network and what comes out of it: how each channel is normalised, and
// which labels are classes. planner.cpp has the rules for the spacing, the patch and the network.
#pragma once
#include <algorithm>
#include <map>

#include "plan/survey.hpp"
#include "voxels/statistics.hpp"

namespace voxgrad::segment {

/// For each label but the background, its structure in each case that has it.
using Structures = std::map<std::int32_t, std::vector<Structure>>;

template <class T, class Measure>
double median_of(const std::vector<T>& items, const Measure& measure) {
  std::vector<double> values(items.size());
  std::transform(items.begin(), items.end(), values.begin(), measure);
  return median(std::move(values));
}

/// Rounds to four digits, so that a plan is easy to read and does not depend on how a header was rounded.
double tidy(double value);

/// The label that is named so. Without a name it is 0, unless no mask has any use for 0; then it is the commonest.
std::int32_t find_background(const DatasetFolder& dataset, const Survey& survey);

PlanChannel plan_channel(std::size_t c, const DatasetFolder& dataset, const Survey& survey,
                         const Structures& structures);

std::vector<PlanClass> plan_classes(std::int32_t background, const DatasetFolder& dataset, const Survey& survey,
                                    const Structures& structures);

}  // namespace voxgrad::segment
