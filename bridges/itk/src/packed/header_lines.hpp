#pragma once
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <vector>

namespace voxgrad::itk_bridge {

/// Throws, with the reason, unless it is a regular file that can be read.
std::ifstream open_regular_file(const std::filesystem::path& file);

/// The lines of a NRRD's or a MetaImage's header, without their line ends.
class HeaderLines {
 public:
  explicit HeaderLines(const std::filesystem::path& file);

  /// Nothing at the end of the file.
  std::optional<std::string> next();
  /// The bytes that have been read.
  std::int64_t position() const { return position_; }

  /// The files that the value of a "data file" field stands for. Both formats allow one name, a pattern such as
  /// "slice%03d.raw 1 50 1" with its first number, last number and step, and "LIST" with a name on each further line.
  /// MetaImage may leave a pattern's numbers out, and then has a file for each of its `slices`, from 1 on.
  std::vector<std::filesystem::path> data_files(const std::string& value, std::int64_t slices = 0);

 private:
  std::filesystem::path folder_;
  std::ifstream in_;
  std::int64_t position_ = 0;
};

}  // namespace voxgrad::itk_bridge
