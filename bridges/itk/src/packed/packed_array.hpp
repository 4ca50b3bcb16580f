// NRRD and MetaImage are both a header of text lines, and then one array of numbers, in the same file or in others.
// The array is read here, since ITK's readers of both formats accept one that is cut short or fails its checksum.
#pragma once
#include <filesystem>
#include <string>
#include <vector>

#include "stored/volume_builder.hpp"

namespace voxgrad::itk_bridge {

/// What a header says of its array.
struct PackedArray {
  enum class Encoding { Raw, Deflate, Decimal, Hexadecimal };

  std::vector<std::filesystem::path> files = {};  ///< each holds an equal share of the numbers
  /// In each file, the numbers follow `start` bytes, then so many lines, and then so many bytes of what is decoded.
  std::int64_t start = 0;
  std::int64_t skipped_lines = 0;
  std::int64_t skipped_bytes = 0;  ///< -1 means all but the numbers
  Encoding encoding = Encoding::Raw;
  StoredNumber number = {};
  bool is_big_endian = false;
  double slope = 1;
  double intercept = 0;

  Shape sizes = {};                       ///< of all the axes, the fastest first
  std::vector<std::size_t> spatial = {};  ///< which of them are x, y and z. Those that are left become channels
  VolumeGeometry geometry = {};

  VolumeHeader header() const;
  Tensor read(DType dtype) const;
};

/// Writes `header` and `array` into one file or, if `beside` is not empty, the array into the file of that name.
void write_packed(const std::filesystem::path& path, const std::string& header, const std::string& array,
                  const std::string& beside);

}  // namespace voxgrad::itk_bridge
