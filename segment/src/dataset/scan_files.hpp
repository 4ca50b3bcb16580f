// Which files of a folder are scans, and what their names say:  liver 7_0001.nii.gz
//                                                               name    channel, extension
#pragma once
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace voxgrad::segment {

using Path = std::filesystem::path;

/// ".nii.gz", ".nii", ".hdr" or ".hdr.gz", in the file's own letter case; "" for any other file.
std::string scan_extension(const Path& file);
/// The file's name without that extension.
std::string scan_stem(const Path& file);

/// The scans directly in a folder, sorted. Hidden files and files of other kinds are passed over.
std::vector<Path> list_scans(const Path& folder);

struct ChannelName {
  std::string name;
  int channel = 0;
};

/// Takes apart a stem that ends as nnU-Net's do, in "_" and four digits.
std::optional<ChannelName> split_channel(const std::string& stem);

}  // namespace voxgrad::segment
