// TIFF stacks are read with libtiff, which ITK is built on. ITK 5.2's own reader gives wrong values, and no error, for
// tiled files and for 32-bit integers.
#pragma once
#include <filesystem>
#include <fstream>
#include <vector>
#include <voxgrad/volume_io.hpp>

#include "tiff/layout.hpp"
#include "tiff/tiff_file.hpp"

namespace voxgrad::itk_bridge {

class TiffStack {
 public:
  explicit TiffStack(const std::filesystem::path& path);

  /// The geometry has a voxel size, but no place in space.
  VolumeHeader header() const;
  Tensor read(DType dtype);

 private:
  void find_pages();

  std::ifstream stream_;
  TiffFile file_;
  TiffPages pages_;
  std::vector<std::uint64_t> page_offsets_;
  TiffLayout layout_;
};

}  // namespace voxgrad::itk_bridge
