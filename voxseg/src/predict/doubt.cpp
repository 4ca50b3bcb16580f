#include "predict/doubt.hpp"

#include <algorithm>
#include <fstream>
#include <set>
#include <span>
#include <utility>

#include "atomic_file.hpp"
#include "fail.hpp"
#include "file_lock.hpp"
#include "folders/scan_files.hpp"
#include "text/text.hpp"

namespace voxgrad::segment {
namespace {

/// The Dice that a mask would have if the probabilities were the truth. Pieces that were deleted count as missed.
double expected_dice(const ClassTally& tally, double kept_voxels) {
  // For an absent structure the question is how near any voxel came to being a part of it.
  if (kept_voxels == 0) return 1 - std::min(1.0, 2 * tally.peak);
  return 2 * tally.inside * (kept_voxels / tally.voxels) / (tally.inside + tally.outside + kept_voxels);
}

/// A network can be sure and wrong on a scan that is unlike any it has seen, and then the size often gives it away.
/// This is the best Dice that a mask of `ml` can have with a structure of a size that occurred in training.
double possible_dice(double ml, Range usual) {
  const double nearest = std::max(usual.low, std::min(ml, usual.high));
  return ml == nearest ? 1 : 2 * std::min(ml, nearest) / (ml + nearest);
}

std::string mask_field(const Path& mask) { return csv_text(printable(case_name(mask) + scan_extension(mask))); }

/// Takes a field that `csv_text` wrote off the front of a line. It is empty if the line starts with anything else.
std::string_view take_text(std::string_view& line) {
  std::size_t end = 0;
  while (line.substr(end).starts_with('"') && line.find('"', end + 1) != std::string_view::npos) {
    end = line.find('"', end + 1) + 1;  // a doubled quote reads as the start of another piece
  }
  return std::exchange(line, line.substr(end)).substr(0, end);
}

/// How many structures a header of this table names, or 0 if it is not one.
std::int64_t count_structures(std::string_view header) {
  constexpr std::string_view start = "mask,doubt";
  if (!header.starts_with(start)) return 0;
  std::int64_t count = 0;
  for (header.remove_prefix(start.size()); header.starts_with(','); ++count) {
    header.remove_prefix(1);
    if (!take_text(header).ends_with(" ml\"")) return 0;
  }
  return header.empty() ? count : 0;
}

}  // namespace

std::vector<PredictedStructure> assess_structures(const ClassMap& map, const std::vector<PlanClass>& classes,
                                                  double voxel_ml, const TrainingScans& training) {
  std::vector<std::int64_t> voxels(classes.size());
  for (const std::int16_t c : std::span(map.classes.data<std::int16_t>(), map.classes.numel())) {
    if (c != 0) ++voxels[c];
  }
  std::vector<PredictedStructure> structures;
  for (std::size_t c = 1; c < classes.size(); ++c) {
    const double ml = voxels[c] * voxel_ml;
    const double dice = expected_dice(map.tallies[c], voxels[c]) * possible_dice(ml, training.volume_of(c));
    structures.push_back(
        {.label = classes[c].label, .name = classes[c].name, .ml = ml, .doubt = std::clamp(1 - dice, 0.0, 1.0)});
  }
  return structures;
}

DoubtTable::DoubtTable(const MaskFolder& folder, const std::vector<PlanClass>& classes)
    : folder_(folder), file_(folder.path() / "doubt.csv"), header_("mask,doubt") {
  for (std::size_t c = 1; c < classes.size(); ++c)
    header_ += fmt::format(",{}", csv_text(printable(classes[c].name) + " ml"));
  read_rows();  // so that a file in the way is refused before any scan is predicted
}

DoubtTable::Rows DoubtTable::read_rows() const {
  if (!std::filesystem::exists(file_)) return {};
  const auto require = [&](bool holds) {
    if (holds) return;
    fail("{}: would be replaced, but is not as voxseg wrote it; rename it, or choose another folder", file_.string());
  };
  std::ifstream in(file_, std::ios::binary);
  std::string header;
  std::getline(in, header);
  const std::int64_t structures = count_structures(header);
  require(structures > 0);

  std::set<std::string> masks;
  for (const Path& mask : std::filesystem::directory_iterator(file_.parent_path())) masks.insert(mask_field(mask));
  Rows rows;
  for (std::string line; std::getline(in, line);) {
    std::string_view numbers = line;
    const std::string mask(take_text(numbers));
    require(!mask.empty() && numbers.find_first_not_of("0123456789.,e+-") == std::string_view::npos &&
            std::ranges::count(numbers, ',') == 1 + structures);
    if (header == header_ && masks.contains(mask)) rows[mask] = numbers;  // another header is about other structures
  }
  return rows;
}

void DoubtTable::add(const PredictedFile& file) {
  std::string& row = added_[mask_field(file.mask)] = fmt::format(",{:.4f}", file.doubt);
  for (const PredictedStructure& item : file.structures) row += fmt::format(",{:.7g}", item.ml);
}

void DoubtTable::save_if_due() {
  if (clock_.seconds() >= next_save_) save();
}

void DoubtTable::save() {
  const double start = clock_.seconds();
  const FileLock held = folder_.lock();
  Rows rows = std::exchange(added_, {});
  rows.merge(read_rows());  // only now, since another process may have been predicting into the folder too
  std::vector<std::pair<std::string, std::string>> ranked(rows.begin(), rows.end());
  // Every doubt is written as ",d.dddd", so its text sorts as its value does.
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& row) { return row.second.substr(0, 7); });
  std::string csv = header_ + '\n';
  for (const auto& [mask, numbers] : ranked) csv += mask + numbers + '\n';
  write_atomically("saving", file_, csv);
  next_save_ = start + 20 * (clock_.seconds() - start);
}

}  // namespace voxgrad::segment
