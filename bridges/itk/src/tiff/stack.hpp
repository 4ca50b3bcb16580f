// TIFF stacks are read with libtiff, which ITK is built on. ITK 5.2's own reader gives wrong values, and no error, for
// tiled files and for 32-bit integers.
#pragma once
#include <tiffio.h>
#include <filesystem>
#include <memory>
#include <vector>
#include <voxgrad/volume_io.hpp>

#include "tiff/layout.hpp"

namespace voxgrad::itk_bridge {

class TiffStack {
 public:
  explicit TiffStack(const std::filesystem::path& path);

  /// The geometry has a voxel size, but no place in space.
  const VolumeHeader& header() const { return header_; }
  Tensor read(DType dtype) const;

 private:
  std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_;
  std::vector<std::uint64_t> page_offsets_;  // of the pages that are not thumbnails
  std::int64_t samples_ = 1;                 // for each pixel: 3 for colour
  PageLayout pages_;
  VolumeHeader header_;
};

}  // namespace voxgrad::itk_bridge
