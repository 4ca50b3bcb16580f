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
  std::vector<Range> volumes = {};        ///< of each class but the background, in millilitres. It may be empty

  /// Of class `c`, which is not the background. If that is unknown, it is any volume but 0.
  Range volume_of(std::size_t c) const;
  /// Widens each range to hold that of other scans, with the same channels and classes.
  void include(const TrainingScans& other);
};

/// Leaves out the `trimmed` least and the `trimmed` greatest values of each range.
TrainingScans describe_scans(const std::vector<CaseSummary>& cases, std::size_t trimmed = 0);
/// The `volumes` of the cases at these places. It is empty if their masks are only partly drawn.
std::vector<Range> describe_volumes(const Survey& survey, const std::vector<std::size_t>& places, const Plan& plan);
/// The little that a plan tells, for a run that has not recorded its scans.
TrainingScans guess_scans(const Plan& plan);

nlohmann::ordered_json write_scans(const TrainingScans& scans);
TrainingScans read_scans(const Json& json);

/// Logs a warning, which starts with `name`, for each way in which a scan is far from all the training scans.
void warn_if_unlike(const CaseSummary& scan, const std::string& name, const TrainingScans& training, const Plan& plan);

}  // namespace voxgrad::segment
