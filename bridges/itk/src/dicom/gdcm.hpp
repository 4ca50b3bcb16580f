// What DCMTK lacks is left to GDCM: JPEG 2000 with the other kinds of JPEG, and Siemens's private header. GDCM sees a
// file only after DCMTK has found it whole.
#pragma once
#include <cstdint>
#include <filesystem>
#include <vector>

#include "voxels/affine.hpp"

namespace voxgrad::itk_bridge {

/// The frames of a file, one after the other, in this machine's byte order.
struct DecodedFrames {
  std::vector<char> bytes = {};
  std::int64_t number_bytes = 1;
  bool is_planar = false;  ///< whether each colour of a frame has a plane of its own
};

DecodedFrames decode_jpeg(const std::filesystem::path& file);

/// A mosaic holds its slices as the tiles of one large picture.
struct Mosaic {
  std::int64_t slices = 0;
  data::Point normal = {};  ///< the direction from each slice to the next
};

Mosaic read_mosaic(const std::filesystem::path& file);

}  // namespace voxgrad::itk_bridge
