#include "predict/inputs.hpp"

#include "fail.hpp"
#include "folders/scan_reading.hpp"

namespace voxgrad::segment {
namespace {

namespace fs = std::filesystem;

/// The absolute path with every link followed, as far as it exists.
Path resolved(const Path& path) {
  std::error_code unreadable;
  const Path full = fs::weakly_canonical(fs::absolute(path), unreadable);
  return full.has_filename() ? full : full.parent_path();
}

/// The scan beside `file` that has this stem. The path is empty if there is none.
Path find_beside(const Path& file, const std::string& stem) {
  for (const std::string& extension : {scan_extension(file), std::string(".nii.gz"), std::string(".nii"),
                                       std::string(".NII.GZ"), std::string(".NII"), std::string(".hdr")}) {
    Path sibling = file.parent_path() / (stem + extension);
    if (fs::exists(sibling)) return sibling;
  }
  return {};
}

}  // namespace

InputFinder::InputFinder(const Path& place, std::int64_t channels, VolumeIO io)
    : channels_(channels), io_(std::move(io)) {
  for (const CaseFiles& item : channels > 1 ? cases_around(place) : std::vector<CaseFiles>()) {
    if (item.images.size() == 1) continue;
    for (const Path& file : item.images) listed_.emplace(resolved(file), item.images);
  }
}

// scan_0001.nii may be the second channel of "scan", or the second of many scans. Its header and the model tell which.
Input InputFinder::find(const Path& file) const {
  const std::string stem = scan_stem(file);
  const std::optional<ChannelName> part = split_channel(stem);
  if (!part) {
    const auto listed = listed_.find(resolved(file));
    return listed == listed_.end() ? Input{{file}, stem} : Input{listed->second, scan_stem(listed->second[0])};
  }
  const auto find_channel = [&](std::int64_t channel) {
    return find_beside(file, fmt::format("{}_{:04}", part->name, channel));
  };
  if (channels_ == 1 || ScanFile(file, io_).header.shape[0] == channels_) {
    const bool is_alone = part->channel == 0 && find_channel(1).empty() && find_beside(file, part->name).empty();
    return {{file}, is_alone ? part->name : stem};
  }
  Input input = {.files = {}, .stem = part->name};
  for (std::int64_t found = 0, channel = 0; found < channels_ || channel <= part->channel; ++channel) {
    input.files.push_back(find_channel(channel));
    if (input.files.back().empty()) {
      fail("{}: the model takes {} channels, but there is no {}_{:04} beside it", file.string(), channels_, part->name,
           channel);
    }
    found += ScanFile(input.files.back(), io_).header.shape[0];
  }
  return input;
}

std::string mask_extension(const Path& scan) { return scan_format(scan) == "DICOM" ? ".nii.gz" : scan_extension(scan); }

}  // namespace voxgrad::segment
