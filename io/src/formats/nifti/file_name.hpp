#pragma once
#include <filesystem>
#include <string>

namespace voxgrad {

/// A path taken apart, whatever its letter case: "scans/T1.HDR.GZ" is "scans/T1", ".hdr", gzip, upper case.
struct NiftiName {
  explicit NiftiName(const std::filesystem::path& path);

  bool is_pair() const { return extension == ".hdr" || extension == ".img"; }
  /// The pair's other file, spelt like this one.
  std::filesystem::path partner() const;
  /// The same, or another spelling if only that one exists.
  std::filesystem::path find_partner() const;

  std::string stem;
  std::string extension;  ///< in lower case
  std::string gzip;       ///< ".gz" as it is spelt, or nothing
  bool upper_case = false;
};

}  // namespace voxgrad
