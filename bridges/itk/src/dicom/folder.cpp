#include "dicom/folder.hpp"

#include <algorithm>
#include <array>
#include <fstream>
#include <map>
#include <set>
#include <tuple>

#include "fail.hpp"
#include "folders/scan_files.hpp"
#include "text/text.hpp"

namespace voxgrad::itk_bridge {
namespace {

namespace fs = std::filesystem;
using Slices = std::vector<DicomSlice>;

std::set<fs::path> visible_entries(const fs::path& folder) {
  std::set<fs::path> entries(fs::directory_iterator(folder), {});
  std::erase_if(entries, [](const fs::path& entry) {
    return entry.filename().string().starts_with('.') || entry.filename() == "DICOMDIR" || fs::is_directory(entry);
  });
  return entries;
}

/// Old files have no preamble, and start with an element of group 2 or 8.
bool is_dicom(const fs::path& file) {
  const std::string_view format = data::scan_format(file);
  if (!format.empty() || !fs::is_regular_file(file)) return format == "DICOM";
  std::array<char, 2> start = {};
  std::ifstream(file, std::ios::binary).read(start.data(), start.size());
  return (start[0] == 2 || start[0] == 8) && start[1] == 0;
}

std::string without_digits(const fs::path& file) {
  std::string name = file.filename().string();
  std::erase_if(name, [](char c) { return c >= '0' && c <= '9'; });
  return name;
}

/// Whether the file is too short for DICOM's preamble and mark, or has only zeros there, and no extension.
bool is_stub(const fs::path& file) {
  std::string start(132, '\0');
  const bool is_short = !std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
  const bool has_extension = without_digits(file.extension()).size() > 1;
  return !has_extension &&
         ((is_short && without_digits(file) != file.filename()) || (!is_short && start == std::string(132, '\0')));
}

/// A slice whose copy failed is no DICOM file any more. It is known by a name like that of the other slices, or by
/// being a stub.
void check_no_lost_slice(const std::vector<fs::path>& others, const Slices& slices) {
  std::set<std::string> names;
  for (const DicomSlice& slice : slices) names.insert(without_digits(slice.file));
  for (const fs::path& file : others) {
    const bool is_lost = names.contains(without_digits(file)) || (fs::is_regular_file(file) && is_stub(file));
    if (is_lost && data::scan_format(file).empty()) {
      fail("{}: seems to be a slice of the series, but is empty, truncated or damaged", file.filename().string());
    }
  }
}

Slices read_folder(const fs::path& folder, const BeforeFile& before_file) {
  Slices slices;
  std::vector<fs::path> others;
  std::set<std::tuple<std::string, double, std::optional<data::Point>>> seen;  // a second copy of a file counts once
  for (const fs::path& file : visible_entries(folder)) {
    if (!is_dicom(file)) {
      others.push_back(file);
      continue;
    }
    before_file(file);
    const Slices own = read_slices(file);
    if (own.empty()) continue;
    const bool is_new = seen.emplace(own[0].instance, own[0].instance_number, own[0].position).second;
    if (is_new || own[0].instance.empty()) slices.insert(slices.end(), own.begin(), own.end());
  }
  before_file({});
  check_no_lost_slice(others, slices);
  return slices;
}

/// A file of one slice is seldom a whole scan.
void check_stands_alone(const DicomSlice& slice, const BeforeFile& before_file) {
  const fs::path folder = fs::absolute(slice.file).parent_path();
  for (const fs::path& file : visible_entries(folder)) {
    Slices beside;
    try {
      before_file({});
      if (is_dicom(file)) beside = read_slices(file);
    } catch (const Error&) {
      continue;  // it has not been asked for, so its faults are no reason to fail
    }
    if (beside.empty() || beside[0].series != slice.series) continue;
    if (beside[0].position != slice.position || beside[0].instance_number != slice.instance_number) {
      fail("is one slice of a series, as {} is; name their folder instead", beside[0].name());
    }
  }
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

}  // namespace

Slices find_slices(const fs::path& path, const BeforeFile& before_file) {
  const bool is_folder = fs::is_directory(path);
  before_file({});
  Slices slices = is_folder ? read_folder(path, before_file) : read_slices(path);
  if (slices.empty())
    fail("holds no DICOM image{}", is_folder ? "; name the folder that the slices lie directly in" : "");
  if (!is_folder && slices.size() == 1) check_stands_alone(slices[0], before_file);
  check_one_series(slices);

  const auto is_localizer = [](const DicomSlice& slice) { return slice.is_localizer; };
  if (!std::ranges::all_of(slices, is_localizer)) std::erase_if(slices, is_localizer);
  std::set<fs::path> files;
  for (const DicomSlice& slice : slices) files.insert(slice.file);
  if (std::ssize(files) < (slices[0].parts == 0 ? 2 : slices[0].parts)) {
    fail(
        "is a multi-frame image that was cut into several files, and some are missing; name a folder with all of them");
  }
  return slices;
}

}  // namespace voxgrad::itk_bridge
