// Which files of a folder are scans, and what their names say. In "liver 7_0001.nii.gz" the stem is "liver 7_0001",
// which stands for channel 1 of the case "liver 7".
#pragma once
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace voxgrad::data {

using Path = std::filesystem::path;

/// "NIfTI", "NRRD", "DICOM" and so on, or "" if this is no scan. A folder is a scan if it holds DICOM files.
std::string_view scan_format(const Path& scan);
/// For a format that is known but that voxgrad does not read, what to do instead. It can follow the file's name.
std::optional<std::string> why_unreadable(std::string_view format);
/// Whether it is one of the files that commonly lie beside scans: a note, a sidecar, or the voxels of a header file.
bool is_companion(const Path& file);
/// For a name that voxgrad writes as two files, the other one. It is empty for any other name.
Path voxel_file(const Path& scan);
/// The extension of a scan's file, such as ".nii.gz", in the file's own letter case. It is "" for any other file.
std::string scan_extension(const Path& scan);
/// The file's name without that extension.
std::string scan_stem(const Path& scan);
/// The stem as valid UTF-8. In a name of another encoding, each byte past ASCII is written as in "M\xFCller".
std::string case_name(const Path& scan);

struct FolderListing {
  std::vector<Path> scans = {};  ///< sorted
  /// What else might be a scan: subfolders, files of unknown kinds, and a scan that is also there as NIfTI.
  std::vector<Path> others = {};

  /// The same, but that `expected` is not one of the others.
  FolderListing without(const Path& expected) const;
  /// A warning that names the others, if there are any.
  std::optional<std::string> warning() const;
};

/// Tells the files that only look like scans.
using NotAScan = std::function<bool(const Path&)>;

/// What lies directly in a folder. Hidden files, notes and the companion files of a scan are in neither list.
FolderListing list_folder(const Path& folder, const NotAScan& is_no_scan = {});
/// The same for a folder of scans, but a single scan is accepted too. Throws if there is no scan.
FolderListing list_scans(const Path& scan_or_folder, const NotAScan& is_no_scan = {});

struct ChannelName {
  std::string name;
  int channel = 0;
};

/// Takes apart a stem that ends in "_" and four digits, which is how nnU-Net numbers the channels of a case.
std::optional<ChannelName> split_channel(const std::string& stem);
/// The stem without a final "_0000".
std::string without_first_channel(const std::string& stem);

}  // namespace voxgrad::data
