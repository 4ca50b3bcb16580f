// What the training scans were like, so that a scan that is very different gets a warning. A network that is given the
// wrong units or the wrong spacing does not fail: it just finds nothing.
#pragma once
#include <array>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "plan/survey.hpp"

namespace voxgrad::segment {

/// Each range runs from the least to the greatest value that a training scan had.
struct TrainingScans {
  std::array<Range, 3> voxel_sides = {};  ///< in millimetres, the shortest side first
  Range extent = {};                      ///< the length of a scan along any axis, in millimetres
  std::vector<Range> lows = {};           ///< for each channel, the low end of a scan's `usual_range`
  std::vector<Range> highs = {};          ///< and its high end
};

/// Leaves out the `trimmed` least and the `trimmed` greatest values of each range.
TrainingScans describe_scans(const std::vector<CaseSummary>& cases, std::size_t trimmed = 0);
/// The little that a plan tells, for a run that has not recorded its scans.
TrainingScans guess_scans(const Plan& plan);

nlohmann::ordered_json write_scans(const TrainingScans& scans);
TrainingScans read_scans(const Json& json);

/// Logs a warning, which starts with `name`, for each way in which a scan is far from all the training scans.
void warn_if_unlike(const CaseSummary& scan, const std::string& name, const TrainingScans& training, const Plan& plan);

}  // namespace voxgrad::segment
