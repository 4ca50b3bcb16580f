#include "folders/scan_files.hpp"

#include <algorithm>
#include <array>
#include <fstream>
#include <set>

#include "fail.hpp"
#include "text/json.hpp"
#include "text/text.hpp"

namespace voxgrad::data {
namespace {

namespace fs = std::filesystem;

struct Extension {
  std::string_view text;
  std::string_view format;
};

/// Formats that cannot be read are listed too, so that such a scan gets a message instead of being skipped.
constexpr Extension extensions[] = {
    {".nii.gz", "NIfTI"},  {".nii", "NIfTI"},     {".hdr.gz", "NIfTI"}, {".hdr", "NIfTI"},    {".img.gz", "NIfTI"},
    {".img", "NIfTI"},     {".seg.nrrd", "NRRD"}, {".nrrd", "NRRD"},    {".nhdr", "NRRD"},    {".mha", "MetaImage"},
    {".mhd", "MetaImage"}, {".tif", "TIFF"},      {".tiff", "TIFF"},    {".dcm", "DICOM"},    {".ima", "DICOM"},
    {".mgz", "MGH"},       {".mgh", "MGH"},       {".mnc", "MINC"},     {".gipl", "GIPL"},    {".par", "PAR/REC"},
    {".rec", "PAR/REC"},   {".head", "AFNI"},     {".brik", "AFNI"},    {".brik.gz", "AFNI"}, {".v", "ECAT"}};

constexpr std::string_view companions[] = {".json", ".txt", ".md",  ".csv", ".tsv",  ".bval",   ".bvec",
                                           ".db",   ".ini", ".log", ".raw", ".zraw", ".raw.gz", "readme"};

Extension find_extension(const Path& file) {
  const std::string name = lower_case(file.filename().string());
  for (const Extension& extension : extensions) {
    if (name.ends_with(extension.text)) return extension;
  }
  return {};
}

bool is_hidden(const Path& file) { return file.filename().string().starts_with('.'); }

/// Scanners often give DICOM files no extension, or .img, so the mark that follows the 128-byte preamble decides. The
/// identifier of the file's class comes soon after it, and tells contours and segmentations from images.
std::string_view dicom_format(const Path& file) {
  if (std::error_code unreadable; is_hidden(file) || !fs::is_regular_file(file, unreadable)) return {};
  const Extension extension = find_extension(file);
  if (!extension.format.empty() && extension.text != ".img" && extension.format != "DICOM") return {};
  std::string start(256, '\0');
  std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
  if (extension.format != "DICOM" && start.substr(128, 4) != "DICM") return {};
  if (start.find("1.2.840.10008.5.1.4.1.1.481.3") != std::string::npos) return "RTSTRUCT";
  return start.find("1.2.840.10008.5.1.4.1.1.66.4") != std::string::npos ? "DICOM SEG" : "DICOM";
}

}  // namespace

std::string_view scan_format(const Path& scan) {
  std::error_code unreadable;
  if (!fs::is_directory(scan, unreadable)) {
    const std::string_view format = dicom_format(scan);
    return format.empty() ? find_extension(scan).format : format;
  }
  std::string_view found;
  for (const fs::directory_entry& entry : fs::directory_iterator(scan, unreadable)) {
    const std::string_view format = entry.path().filename() == "DICOMDIR" ? "" : dicom_format(entry.path());
    if (format == "DICOM") return format;
    if (!format.empty()) found = format;
  }
  return found;
}

std::optional<std::string> why_unreadable(std::string_view format) {
  if (format == "RTSTRUCT") {
    return "holds the contours of an RTSTRUCT, and not voxels. This command makes a mask of them: plastimatch convert "
           "--input RTSTRUCT.dcm --referenced-ct SERIES_FOLDER --output-labelmap CASE.nii.gz --output-ss-list "
           "CASE.txt. "
           "It numbers the structures in the order of CASE.txt, so see that this is the same in every case";
  }
  for (const std::string_view known : {"", "NIfTI", "NRRD", "MetaImage", "TIFF", "DICOM"}) {
    if (format == known) return std::nullopt;
  }
  return fmt::format("is in the {} format, which voxgrad cannot read; convert it to NIfTI", format);
}

bool is_companion(const Path& file) {
  const std::string name = lower_case(file.filename().string());
  return std::ranges::any_of(companions, [&](std::string_view end) { return name.ends_with(end); });
}

Path voxel_file(const Path& scan) {
  const std::string_view known = find_extension(scan).text;
  const std::string own = scan_extension(scan);
  std::string other = known == ".nhdr" ? ".raw.gz" : known == ".mhd" ? ".zraw" : "";
  if (known.starts_with(".hdr") || known.starts_with(".img")) {
    other = known.starts_with(".hdr") ? ".IMG" : ".HDR";
    other = (own[1] == known[1] ? lower_case(other) : other) + own.substr(other.size());
  }
  return other.empty() ? Path() : scan.parent_path() / (scan_stem(scan) + other);
}

std::string scan_extension(const Path& scan) {
  const std::string name = scan.filename().string();
  return name.substr(name.size() - find_extension(scan).text.size());
}

std::string scan_stem(const Path& scan) {
  const std::string name = scan.filename().string();
  return name.substr(0, name.size() - scan_extension(scan).size());
}

std::string case_name(const Path& scan) {
  std::string stem = scan_stem(scan);
  if (as_utf8(stem) == stem) return stem;
  std::string name;
  for (const unsigned char byte : stem) name += byte < 0x80 ? std::string(1, byte) : fmt::format("\\x{:02X}", byte);
  return name;
}

FolderListing FolderListing::without(const Path& expected) const {
  FolderListing rest = *this;
  std::error_code missing;
  std::erase_if(rest.others, [&](const Path& other) { return fs::equivalent(other, expected, missing); });
  return rest;
}

std::optional<std::string> FolderListing::warning() const {
  if (others.empty()) return std::nullopt;
  std::vector<std::string> names(others.size());
  std::transform(others.begin(), others.end(), names.begin(), [](const Path& file) { return file.filename(); });
  return fmt::format("{}: left out, as not a scan or as a second copy of one: {}", others[0].parent_path().string(),
                     short_list(names));
}

FolderListing list_folder(const Path& folder, const NotAScan& is_no_scan) {
  std::error_code error;
  const fs::directory_iterator entries(folder, error);
  if (error) fail("{}: expected a folder of scans, but: {}", folder.string(), error.message());
  const std::set<Path> paths(begin(entries), end(entries));

  const auto is_voxel_half = [](const Path& file) { return find_extension(file).text.starts_with(".img"); };
  std::set<std::string> nifti_stems;
  std::set<Path> passed_over;
  for (const Path& path : paths) {
    const bool is_nifti = find_extension(path).format == "NIfTI" && !is_voxel_half(path);
    if (is_no_scan && !is_hidden(path) && is_no_scan(path)) {
      passed_over.insert({path, voxel_file(path)});
    } else if (is_nifti) {
      nifti_stems.insert(scan_stem(path));
    }
  }

  FolderListing listing;
  for (const Path& path : paths) {
    const bool is_there_as_nifti = nifti_stems.contains(scan_stem(path));
    if (is_hidden(path) || is_companion(path) || (is_voxel_half(path) && is_there_as_nifti)) continue;
    const std::string_view format = scan_format(path);
    // One DICOM file is only a slice: a series needs a folder of its own.
    const bool is_slice = format == "DICOM" && !fs::is_directory(path, error);
    const bool is_scan = format == "NIfTI" || (!format.empty() && !is_slice && !is_there_as_nifti);
    (is_scan && !passed_over.contains(path) ? listing.scans : listing.others).push_back(path);
  }
  return listing;
}

FolderListing list_scans(const Path& scan_or_folder, const NotAScan& is_no_scan) {
  if (!fs::exists(scan_or_folder)) fail("{}: there is no such file or folder", scan_or_folder.string());
  if (!fs::is_directory(scan_or_folder)) return {.scans = {scan_or_folder}};
  FolderListing listing = list_folder(scan_or_folder, is_no_scan);
  // A series may have its contours beside its slices.
  const auto is_readable = [](const Path& scan) { return !why_unreadable(scan_format(scan)); };
  if (std::ranges::none_of(listing.scans, is_readable) && scan_format(scan_or_folder) == "DICOM") {
    return {.scans = {(fs::absolute(scan_or_folder) / "").lexically_normal().parent_path()}};
  }
  if (!listing.scans.empty()) return listing;
  fail("{}: holds no scans; expected files such as .nii or .nii.gz{}", scan_or_folder.string(),
       listing.others.empty() ? "" : ", but found " + printable(listing.others[0].filename().string()));
}

std::optional<ChannelName> split_channel(const std::string& stem) {
  const std::size_t cut = stem.find_last_not_of("0123456789");
  if (cut == std::string::npos || cut == 0 || stem[cut] != '_' || stem.size() - cut != 5) return std::nullopt;
  return ChannelName{.name = stem.substr(0, cut), .channel = std::stoi(stem.substr(cut + 1))};
}

std::string without_first_channel(const std::string& stem) {
  const std::optional<ChannelName> part = split_channel(stem);
  return part && part->channel == 0 ? part->name : stem;
}

}  // namespace voxgrad::data
