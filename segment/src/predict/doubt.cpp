#include "predict/doubt.hpp"

#include <algorithm>
#include <fstream>
#include <set>
#include <span>

#include "atomic_file.hpp"
#include "fail.hpp"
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

std::string mask_field(const Path& mask) { return csv_text(printable(mask.filename().string())); }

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

DoubtTable::DoubtTable(const Path& folder, const std::vector<PlanClass>& classes)
    : file_(folder / "doubt.csv"), header_("mask,doubt") {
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
  std::string line;
  std::getline(in, line);
  require(line.starts_with("mask,doubt,\"") && line.ends_with(" ml\""));
  if (line != header_) return {};  // its rows are about other structures

  std::set<std::string> masks;
  for (const Path& mask : std::filesystem::directory_iterator(file_.parent_path())) masks.insert(mask_field(mask));
  Rows rows;
  while (std::getline(in, line)) {
    const std::size_t numbers = line.rfind('"') + 1;
    require(line.starts_with('"') && numbers < line.size() &&
            line.find_first_not_of("0123456789.,e+-", numbers) == std::string::npos);
    if (masks.contains(line.substr(0, numbers))) rows[line.substr(0, numbers)] = line.substr(numbers);
  }
  return rows;
}

void DoubtTable::add(const PredictedFile& file) {
  std::string& row = added_[mask_field(file.mask)] = fmt::format(",{:.4f}", file.doubt);
  for (const PredictedStructure& item : file.structures) row += fmt::format(",{:.7g}", item.ml);
}

void DoubtTable::save() const {
  Rows rows = added_;
  rows.merge(read_rows());  // only now, since another process may have been predicting into the folder too
  std::vector<std::pair<std::string, std::string>> ranked(rows.begin(), rows.end());
  // Every doubt is written as ",d.dddd", so its text sorts as its value does.
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& row) { return row.second.substr(0, 7); });
  std::string csv = header_ + '\n';
  for (const auto& [mask, numbers] : ranked) csv += mask + numbers + '\n';
  write_atomically("saving", file_, csv);
}

}  // namespace voxgrad::segment
