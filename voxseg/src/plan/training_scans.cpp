#include "plan/training_scans.hpp"

#include <algorithm>
#include <functional>
#include <limits>
#include <nlohmann/json.hpp>

#include "fail.hpp"
#include "limits.hpp"
#include "log.hpp"
#include "plan/normalization.hpp"
#include "text/json.hpp"
#include "text/text.hpp"

namespace voxgrad::segment {
namespace {

constexpr double huge = std::numeric_limits<double>::max();

Lengths sorted(Lengths values) {
  std::ranges::sort(values);
  return values;
}

Lengths extent_of(Int3 size, const Lengths& spacing) {
  return {size.d * spacing[0], size.h * spacing[1], size.w * spacing[2]};
}

/// A finer or a coarser scan of the same body is ordinary, and so is a larger or a smaller field of view. A wrong
/// spacing changes the voxels and the field of view together.
bool has_odd_spacing(const CaseSummary& scan, const TrainingScans& training) {
  constexpr double voxel_slack = 2.5;
  constexpr double extent_slack = 1.5;
  const Lengths extent = extent_of(scan.size, scan.spacing);
  std::array<int, 3> axes = {0, 1, 2};
  std::ranges::sort(axes, {}, [&](int axis) { return scan.spacing[axis]; });
  for (int rank = 0; rank < 3; ++rank) {
    const double side = scan.spacing[axes[rank]];
    const double length = extent[axes[rank]];
    const Range usual = training.voxel_sides[rank];
    if (side > usual.high * voxel_slack && length > training.extent.high * extent_slack) return true;
    if (side < usual.low / voxel_slack && length < training.extent.low / extent_slack) return true;
  }
  return false;
}

/// The slack is wide, since metal raises the high end of a CT scan and padding lowers its low end.
bool has_odd_values(Range scan, Range lows, Range highs, const PlanChannel& channel) {
  if (!channel.is_absolute()) return looks_like_ct(scan) && lows.low >= 0;
  const double width = std::max(0.0, highs.low - lows.high);
  return scan.low > lows.high + width / 4 || scan.high < highs.low - width / 2 || scan.high > highs.high + 4 * width;
}

}  // namespace

Range TrainingScans::volume_of(std::size_t c) const {
  return c <= volumes.size() ? volumes[c - 1] : Range{std::numeric_limits<double>::min(), huge};
}

void TrainingScans::include(const TrainingScans& other) {
  const auto widen = [](Range& own, Range its) { own = {std::min(own.low, its.low), std::max(own.high, its.high)}; };
  for (int rank = 0; rank < 3; ++rank) widen(voxel_sides[rank], other.voxel_sides[rank]);
  widen(extent, other.extent);
  for (const auto list : {&TrainingScans::lows, &TrainingScans::highs, &TrainingScans::volumes}) {
    std::vector<Range>& own = this->*list;
    own.resize(std::min(own.size(), (other.*list).size()));
    for (std::size_t i = 0; i < own.size(); ++i) widen(own[i], (other.*list)[i]);
  }
}

TrainingScans describe_scans(const std::vector<CaseSummary>& cases, std::size_t trimmed) {
  const auto range_of = [&](const std::function<double(const CaseSummary&)>& measure) {
    std::vector<double> values(cases.size());
    std::transform(cases.begin(), cases.end(), values.begin(), measure);
    std::ranges::sort(values);
    return Range{values[trimmed], values[values.size() - 1 - trimmed]};
  };
  TrainingScans scans;
  for (int rank = 0; rank < 3; ++rank) {
    scans.voxel_sides[rank] = range_of([&](const CaseSummary& item) { return sorted(item.spacing)[rank]; });
  }
  scans.extent = {range_of([](const CaseSummary& item) { return sorted(extent_of(item.size, item.spacing))[0]; }).low,
                  range_of([](const CaseSummary& item) { return sorted(extent_of(item.size, item.spacing))[2]; }).high};
  for (std::size_t c = 0; c < cases[0].ranges.size(); ++c) {
    scans.lows.push_back(range_of([&](const CaseSummary& item) { return item.ranges[c].low; }));
    scans.highs.push_back(range_of([&](const CaseSummary& item) { return item.ranges[c].high; }));
  }
  return scans;
}

std::vector<Range> describe_volumes(const Survey& survey, const std::vector<std::size_t>& places, const Plan& plan) {
  std::vector<Range> volumes(survey.partly_labeled ? 0 : plan.classes.size() - 1, {huge, 0});
  for (std::size_t i = 0; i < volumes.size(); ++i) {
    for (const std::size_t place : places) {
      const std::vector<Structure>& structures = survey.cases[place].structures;
      const auto found = std::ranges::find(structures, plan.classes[i + 1].label, &Structure::label);
      const double ml = found == structures.end() ? 0 : found->cubic_mm / 1000;
      volumes[i] = {std::min(volumes[i].low, ml), std::max(volumes[i].high, ml)};
    }
  }
  return volumes;
}

TrainingScans guess_scans(const Plan& plan) {
  TrainingScans scans;
  for (int rank = 0; rank < 3; ++rank)
    scans.voxel_sides[rank] = {sorted(plan.spacing)[rank], sorted(plan.spacing)[rank]};
  const Lengths patch = sorted(extent_of(plan.patch_size, plan.spacing));
  scans.extent = {patch[0], 3 * patch[2]};  // the planner makes a scan about 2.3 patches long, if it can
  for (const PlanChannel& channel : plan.channels) {
    // A window lies around the structures, so a scan's values should reach down to it, and into it.
    const bool has_window = channel.normalization == Normalization::Window;
    scans.lows.push_back({-huge, has_window ? channel.window.low : huge});
    scans.highs.push_back({has_window ? channel.window.high : -huge, huge});
  }
  return scans;
}

nlohmann::ordered_json write_scans(const TrainingScans& scans) {
  const auto write_ranges = [](const auto& ranges) {
    nlohmann::ordered_json list;
    for (const Range& range : ranges) list.push_back({range.low, range.high});
    return list;
  };
  return {{"voxel_sides", write_ranges(scans.voxel_sides)},
          {"extent", {scans.extent.low, scans.extent.high}},
          {"lows", write_ranges(scans.lows)},
          {"highs", write_ranges(scans.highs)},
          {"volumes", write_ranges(scans.volumes)}};
}

TrainingScans read_scans(const Json& json) {
  const auto read_range = [](const Json& range) {
    const std::vector<Json> ends = range.items(2, 2);
    return Range{ends[0].number(-huge, huge), ends[1].number(-huge, huge)};
  };
  TrainingScans scans = {.extent = read_range(json.at("extent"))};
  std::ranges::transform(json.at("voxel_sides").items(3, 3), scans.voxel_sides.begin(), read_range);
  for (const Json& range : json.at("lows").items(1, max_channels)) scans.lows.push_back(read_range(range));
  for (const Json& range : json.at("highs").items(scans.lows.size(), scans.lows.size())) {
    scans.highs.push_back(read_range(range));
  }
  if (!json.has("volumes")) return scans;
  for (const Json& range : json.at("volumes").items(0, max_classes)) scans.volumes.push_back(read_range(range));
  return scans;
}

void warn_if_unlike(const CaseSummary& scan, const std::string& name, const TrainingScans& training, const Plan& plan) {
  if (has_odd_spacing(scan, training)) {
    const Lengths sides = sorted(scan.spacing);
    log_warning(
        fmt::format("{}: is unlike the training data: its spacing is {:.3g} x {:.3g} x {:.3g} mm, and theirs "
                    "was {:.3g} to {:.3g} mm; is its spacing or its unit wrong?",
                    name, sides[0], sides[1], sides[2], training.voxel_sides[0].low, training.voxel_sides[2].high));
  }
  for (std::size_t c = 0; c < std::min({scan.ranges.size(), training.lows.size(), plan.channels.size()}); ++c) {
    if (!has_odd_values(scan.ranges[c], training.lows[c], training.highs[c], plan.channels[c])) continue;
    log_warning(
        fmt::format("{}: is unlike the training data: the intensities of channel \"{}\" run from {:.4g} to "
                    "{:.4g}, and theirs from about {:.4g} to {:.4g}; is it offset, rescaled or of another modality?",
                    name, printable(plan.channels[c].name), scan.ranges[c].low, scan.ranges[c].high,
                    training.lows[c].high, training.highs[c].low));
  }
}

}  // namespace voxgrad::segment
