#include "dicom/series.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "fail.hpp"
#include "stored/volume_builder.hpp"

namespace voxgrad::itk_bridge {
namespace {

using data::distance;
using data::Point;
using Slices = std::vector<DicomSlice>;

double dot(const Point& a, const Point& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }
Point position_of(const DicomSlice& slice) { return slice.position.value_or(Point()); }

void check_alike(const Slices& slices) {
  const DicomSlice& first = slices[0];
  for (const DicomSlice& slice : slices) {
    if (!slice.has_pixel_spacing) fail("{} has no PixelSpacing, so the size of its voxels is unknown", slice.name());
    if (slice.position && !slice.has_orientation && slices.size() > 1) {
      fail("{} has no ImageOrientationPatient, so it is unknown which way it lies", slice.name());
    }
    if (slice.rows != first.rows || slice.columns != first.columns || slice.samples != first.samples) {
      fail("its slices differ in size: {} has {} x {} pixels, and {} has {} x {}", first.name(), first.columns,
           first.rows, slice.name(), slice.columns, slice.rows);
    }
    const auto differ = [](const Point& a, const Point& b) { return distance(a, b) > 1e-3 * distance(a, {}); };
    if (differ(first.along_row, slice.along_row) || differ(first.along_column, slice.along_column)) {
      fail("its slices differ in orientation or in pixel spacing, as {} and {} do", first.name(), slice.name());
    }
    if (slice.position.has_value() != first.position.has_value()) {
      fail("only one of {} and {} says where it lies", first.name(), slice.name());
    }
  }
}

auto numbering(const DicomSlice& slice) { return std::pair(slice.instance_number, slice.frame); }

/// Gives each slice a height from its number, which must then rise in equal steps.
void stack_by_number(Slices& slices) {
  if (slices.size() > 1 && slices[0].thickness == 0) {
    fail("its slices have neither positions nor a thickness, so the distance between them is unknown");
  }
  std::optional<double> step;
  for (std::size_t i = 0; i < slices.size(); ++i) {
    slices[i].height = i * std::abs(slices[0].thickness);
    if (i == 0 || slices[i].file == slices[i - 1].file) continue;
    const double rise = slices[i].instance_number - slices[i - 1].instance_number;
    if (rise > 0 && rise == step.value_or(rise)) {
      step = rise;
      continue;
    }
    fail(
        "its slices have no positions, and their numbers do not rise evenly, so a slice may be missing: {} is number "
        "{}, and {} is {}",
        slices[i - 1].name(), slices[i - 1].instance_number, slices[i].name(), slices[i].instance_number);
  }
}

/// Slices without positions start at the origin with the lowest number, and rise along the normal.
void make_up_positions(Slices& slices) {
  std::ranges::stable_sort(slices, {}, numbering);
  const auto has_height = [](const DicomSlice& slice) { return slice.height.has_value(); };
  const bool is_one_file = slices.front().file == slices.back().file;
  if (!std::ranges::all_of(slices, has_height) || (!is_one_file && slices.front().height == slices.back().height)) {
    stack_by_number(slices);
  }
  const double first = slices.front().height.value_or(0);
  const double direction = slices.back().height < first ? -1 : 1;
  for (DicomSlice& slice : slices) {
    const double height = direction * (slice.height.value_or(0) - first);
    const Point normal = slice.normal();
    slice.position = {height * normal[0], height * normal[1], height * normal[2]};
  }
}

std::vector<Slices> group_by_position(Slices slices) {
  const Point normal = slices[0].normal();
  std::ranges::stable_sort(slices, {}, [&](const DicomSlice& slice) { return dot(position_of(slice), normal); });
  std::vector<Slices> groups;
  for (DicomSlice& slice : slices) {
    if (groups.empty() || distance(position_of(groups.back()[0]), position_of(slice)) > 1e-3) groups.emplace_back();
    groups.back().push_back(std::move(slice));
  }
  for (Slices& group : groups) {
    std::ranges::stable_sort(group, [](const DicomSlice& a, const DicomSlice& b) {
      return a.kind == b.kind ? numbering(a) < numbering(b) : a.kind < b.kind;
    });
    if (group.size() == groups[0].size()) continue;
    fail("a slice is missing or duplicated: there are {} at the position of {}, but {} at that of {}", groups[0].size(),
         groups[0][0].name(), group.size(), group[0].name());
  }
  return groups;
}

/// Each channel must be of one echo and one time point. Where nothing but their numbers tells two channels apart, those
/// must differ by the same amount at every position, and their content times must not contradict them.
void check_channels(const std::vector<Slices>& groups) {
  const Slices& first = groups[0];
  for (const Slices& group : groups) {
    for (std::size_t c = 0; c < group.size(); ++c) {
      const SliceKind& kind = group[c].kind;
      if (kind.echo != first[c].kind.echo || (group.size() > 1 && kind.time_point != first[c].kind.time_point)) {
        fail(
            "a slice is missing or duplicated: {} and {} would share a channel, but are of other echoes or time points",
            first[c].name(), group[c].name());
      }
      if (c == 0 || kind != group[c - 1].kind || group[c].file == group[c - 1].file) continue;
      const double rise = group[c].instance_number - group[c - 1].instance_number;
      const auto is_reversed = [c](const Slices& a, const Slices& b) {
        return a[c].written < a[c - 1].written && b[c].written > b[c - 1].written;
      };
      if (rise == 0 || rise != first[c].instance_number - first[c - 1].instance_number || is_reversed(group, first) ||
          is_reversed(first, group)) {
        fail("{} and {} lie at the same position, and neither their attributes nor their numbers tell which is which",
             group[c - 1].name(), group[c].name());
      }
    }
  }
}

[[noreturn]] void explain_uneven(const std::vector<Slices>& groups) {
  std::vector<double> gaps;
  for (std::size_t i = 1; i < groups.size(); ++i)
    gaps.push_back(distance(position_of(groups[i - 1][0]), position_of(groups[i][0])));
  const double least = std::ranges::min(gaps);
  const std::size_t widest = std::ranges::max_element(gaps) - gaps.begin();
  const bool are_multiples =
      std::ranges::all_of(gaps, [&](double gap) { return std::abs(gap / least - std::round(gap / least)) < 0.1; });
  if (are_multiples && gaps[widest] > 1.5 * least) {
    fail(
        "a slice is missing between {} and {}, or the spacing is uneven: they lie {:.4g} mm apart, and others {:.4g} "
        "mm",
        groups[widest][0].name(), groups[widest + 1][0].name(), gaps[widest], least);
  }
  fail(
      "its slices have uneven spacing, or do not lie in one line: they are from {:.4g} to {:.4g} mm apart, the most "
      "between {} and {}",
      least, gaps[widest], groups[widest][0].name(), groups[widest + 1][0].name());
}

/// The step from one slice to the next. With a tilted gantry it is not at right angles to the slices.
Point find_step(const std::vector<Slices>& groups) {
  const DicomSlice& first = groups[0][0];
  const Point origin = position_of(first);
  const std::size_t steps = groups.size() - 1;
  Point step = first.normal();
  for (int axis = 0; axis < 3; ++axis) {
    step[axis] = steps == 0 ? step[axis] * (first.thickness == 0 ? 1 : std::abs(first.thickness))
                            : (position_of(groups[steps][0])[axis] - origin[axis]) / steps;
  }
  // Positions are stored as text, and some scanners round them to a tenth of a millimetre.
  const double length = distance(step, {});
  const double tolerance = std::max(0.02 * length, std::min(0.11, 0.2 * length));
  for (std::size_t i = 0; i <= steps; ++i) {
    const Point expected = {origin[0] + i * step[0], origin[1] + i * step[1], origin[2] + i * step[2]};
    if (distance(position_of(groups[i][0]), expected) > tolerance) explain_uneven(groups);
  }
  return step;
}

}  // namespace

DicomSeries arrange_slices(Slices slices) {
  check_alike(slices);
  const bool has_positions = slices[0].position.has_value();
  if (!has_positions) make_up_positions(slices);
  std::vector<Slices> positions = group_by_position(std::move(slices));
  check_channels(positions);

  const DicomSlice& first = positions[0][0];
  const Point step = find_step(positions);
  Affine affine = identity_affine;
  for (int row = 0; row < 3; ++row) {
    affine[row] = {first.along_row[row], first.along_column[row], step[row], position_of(first)[row]};
  }
  return {std::move(positions), switch_world(affine), has_positions};
}

}  // namespace voxgrad::itk_bridge
