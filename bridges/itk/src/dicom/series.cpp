#include <algorithm>
#include <cmath>
#include <fstream>
#include <map>
#include <set>
#include <tuple>

#include "dicom/series.hpp"
#include "fail.hpp"
#include "folders/scan_files.hpp"
#include "log.hpp"
#include "text/text.hpp"

namespace voxgrad::itk_bridge {
namespace {

namespace fs = std::filesystem;
using data::Point;
using Slices = std::vector<DicomSlice>;

double dot(const Point& a, const Point& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }
double distance(const Point& a, const Point& b) { return std::hypot(a[0] - b[0], a[1] - b[1], a[2] - b[2]); }
Point position_of(const DicomSlice& slice) { return slice.position.value_or(Point()); }
std::string name_of(const DicomSlice& slice) { return slice.file.filename().string(); }

/// Runs `work`, and puts the file's name before the message of any error.
template <class Work>
auto in_file(const fs::path& file, const Work& work) {
  try {
    return work();
  } catch (const std::exception& error) {
    fail("{}: {}", file.filename().string(), error.what());
  }
}

/// Old files have no preamble, and start with an element of group 8.
bool is_dicom(const fs::path& file) {
  if (!fs::is_regular_file(file) || file.filename().string().starts_with('.') || file.filename() == "DICOMDIR")
    return false;
  std::array<char, 2> start = {};
  std::ifstream(file, std::ios::binary).read(start.data(), start.size());
  return data::scan_format(file) == "DICOM" || (start[0] == 8 && start[1] == 0 && data::scan_format(file).empty());
}

Slices find_slices(const fs::path& path) {
  if (!fs::is_directory(path)) return read_slices(path);
  Slices slices;
  // A file that has been copied twice counts once.
  std::set<std::tuple<std::string, double, Point>> seen;
  for (const fs::path& file : std::set<fs::path>(fs::directory_iterator(path), {})) {
    if (!is_dicom(file)) continue;
    const Slices own = in_file(file, [&] { return read_slices(file); });
    if (own.empty()) continue;
    const bool is_new = seen.emplace(own[0].instance, own[0].instance_number, position_of(own[0])).second;
    if (is_new || own[0].instance.empty()) slices.insert(slices.end(), own.begin(), own.end());
  }
  return slices;
}

void check_one_series(const Slices& slices) {
  std::map<std::string, std::pair<std::string, std::int64_t>> series;
  for (const DicomSlice& slice : slices) series[slice.series] = {slice.description, series[slice.series].second + 1};
  if (series.size() == 1) return;
  std::vector<std::string> names;
  names.reserve(series.size());
  for (const auto& [uid, found] : series) names.push_back(fmt::format("{} of {} slices", found.first, found.second));
  fail("holds {} series: {}; put each in a folder of its own", series.size(), data::short_list(names));
}

void check_alike(const Slices& slices) {
  const DicomSlice& first = slices[0];
  for (const DicomSlice& slice : slices) {
    if (slice.rows != first.rows || slice.columns != first.columns || slice.samples != first.samples) {
      fail("its slices differ in size: {} has {} x {} pixels, and {} has {} x {}", name_of(first), first.columns,
           first.rows, name_of(slice), slice.columns, slice.rows);
    }
    const auto differ = [](const Point& a, const Point& b) { return distance(a, b) > 1e-3 * distance(a, {}); };
    if (differ(first.along_row, slice.along_row) || differ(first.along_column, slice.along_column)) {
      fail("its slices differ in orientation or in pixel spacing, as {} and {} do", name_of(first), name_of(slice));
    }
    if (slice.position.has_value() != first.position.has_value()) {
      fail("only one of {} and {} says where it lies", name_of(first), name_of(slice));
    }
  }
}

std::vector<Slices> group_by_position(Slices slices) {
  const auto when = [](const DicomSlice& s) { return std::tuple(s.instance_number, s.frame); };
  const Point normal = slices[0].normal();
  if (!slices[0].position) {
    if (slices.size() > 1)
      log_warning(slices[0].file.string() +
                  ": its series has no positions, so the slices are stacked by their numbers");
    std::ranges::stable_sort(slices, {}, when);
    for (std::size_t i = 0; i < slices.size(); ++i) {
      const double height = i * slices[0].thickness;
      slices[i].position = {height * normal[0], height * normal[1], height * normal[2]};
    }
  }
  std::ranges::stable_sort(slices, {}, [&](const DicomSlice& slice) { return dot(position_of(slice), normal); });
  std::vector<Slices> groups;
  for (const DicomSlice& slice : slices) {
    if (groups.empty() || distance(position_of(groups.back()[0]), position_of(slice)) > 1e-3) groups.emplace_back();
    groups.back().push_back(slice);
  }
  for (Slices& group : groups) {
    std::ranges::stable_sort(group, {}, when);
    if (group.size() == groups[0].size()) continue;
    fail("a slice is missing or duplicated: there are {} at the position of {}, but {} at that of {}", groups[0].size(),
         name_of(groups[0][0]), group.size(), name_of(group[0]));
  }
  return groups;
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
        name_of(groups[widest][0]), name_of(groups[widest + 1][0]), gaps[widest], least);
  }
  fail(
      "its slices have uneven spacing, or do not lie in one line: they are from {:.4g} to {:.4g} mm apart, the most "
      "between {} and {}",
      least, gaps[widest], name_of(groups[widest][0]), name_of(groups[widest + 1][0]));
}

/// The step from one slice to the next. With a tilted gantry it is not at right angles to the slices.
Point find_step(const std::vector<Slices>& groups) {
  const DicomSlice& first = groups[0][0];
  const Point origin = position_of(first);
  const std::size_t steps = groups.size() - 1;
  Point step = first.normal();
  for (int axis = 0; axis < 3; ++axis) {
    step[axis] = steps == 0 ? step[axis] * std::abs(first.thickness)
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

DicomSeries::DicomSeries(const fs::path& path) {
  Slices slices = find_slices(path);
  if (slices.empty())
    fail("holds no DICOM image{}", fs::is_directory(path) ? "; name the folder that the slices lie directly in" : "");
  check_one_series(slices);
  const auto is_localizer = [](const DicomSlice& slice) { return slice.is_localizer; };
  if (!std::ranges::all_of(slices, is_localizer)) std::erase_if(slices, is_localizer);
  check_alike(slices);
  positions_ = group_by_position(std::move(slices));

  const DicomSlice& first = positions_[0][0];
  const Point step = find_step(positions_);
  Affine affine = identity_affine;
  for (int row = 0; row < 3; ++row)
    affine[row] = {first.along_row[row], first.along_column[row], step[row], position_of(first)[row]};
  header_ = {{std::ssize(positions_[0]) * first.samples, std::ssize(positions_), first.rows, first.columns},
             VolumeGeometry::from_affine(switch_world(affine))};
}

Tensor DicomSeries::read(DType dtype) const {
  // Each file is decoded once, however many slices it holds.
  std::map<fs::path, std::vector<std::pair<std::size_t, std::size_t>>> places;
  for (std::size_t z = 0; z < positions_.size(); ++z) {
    for (std::size_t time = 0; time < positions_[z].size(); ++time)
      places[positions_[z][time].file].emplace_back(z, time);
  }
  Tensor volume = allocate_volume(header_.shape, dtype);
  for (const auto& of_file : places) {
    in_file(of_file.first, [&] {
      const DicomPixels pixels(of_file.first);
      for (const auto& [z, time] : of_file.second) {
        const DicomSlice& slice = positions_[z][time];
        for (std::int64_t sample = 0; sample < slice.samples; ++sample) {
          pixels.convert(slice, sample, volume.select(0, time * slice.samples + sample).select(0, z));
        }
      }
    });
  }
  return volume;
}

}  // namespace voxgrad::itk_bridge
