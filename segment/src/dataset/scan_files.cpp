#include "dataset/scan_files.hpp"

#include <algorithm>

#include "fail.hpp"
#include "text/text.hpp"

namespace voxgrad::segment {

std::string scan_extension(const Path& file) {
  const std::string name = file.filename().string();
  for (const std::string_view extension : {".nii.gz", ".nii", ".hdr.gz", ".hdr"}) {
    if (lower_case(name).ends_with(extension)) return name.substr(name.size() - extension.size());
  }
  return {};
}

std::string scan_stem(const Path& file) {
  const std::string name = file.filename().string();
  return name.substr(0, name.size() - scan_extension(file).size());
}

std::vector<Path> list_scans(const Path& folder) {
  std::error_code error;
  const std::filesystem::directory_iterator entries(folder, error);
  if (error) fail("{}: expected a folder of NIfTI files, but: {}", folder.string(), error.message());
  std::vector<Path> files;
  for (const std::filesystem::directory_entry& entry : entries) {
    const bool hidden = entry.path().filename().string().starts_with('.');
    if (!hidden && !scan_extension(entry.path()).empty() && !entry.is_directory(error)) files.push_back(entry.path());
  }
  std::sort(files.begin(), files.end());
  return files;
}

std::optional<ChannelName> split_channel(const std::string& stem) {
  const std::size_t cut = stem.find_last_not_of("0123456789");
  if (cut == std::string::npos || cut == 0 || stem[cut] != '_' || stem.size() - cut != 5) return std::nullopt;
  return ChannelName{.name = stem.substr(0, cut), .channel = std::stoi(stem.substr(cut + 1))};
}

}  // namespace voxgrad::segment
