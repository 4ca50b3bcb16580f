// A TIFF file is just a list of pages. ImageJ, OME-TIFF and tifffile say in its description which pages are slices,
// channels and time points, and how large a voxel is.
#pragma once
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace voxgrad::itk_bridge {

/// What the tags of the pages say.
struct TiffPages {
  std::int64_t count = 0;
  std::int64_t samples = 1;  ///< for each pixel: 3 for colour
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::string description = {};
  std::array<double, 2> resolution = {};  ///< pixels to the unit along x and y, or 0
  std::optional<double> unit = {};        ///< in millimetres
};

struct TiffLayout {
  std::int64_t slices = 1;
  std::vector<std::int64_t> pages = {};       ///< slice z of channel c is page `pages[c * slices + z]`
  std::array<double, 3> spacing = {1, 1, 1};  ///< along x, y and z: millimetres, if `has_unit`
  bool has_unit = false;
  bool lacks_slice_spacing = false;  ///< which has then been taken as one of the unit
  double slope = 1;                  ///< a value is slope * stored + intercept
  double intercept = 0;
};

TiffLayout read_tiff_layout(const TiffPages& pages);
/// The same for a description in OME-XML. Throws unless it is of one image whose planes are all in this file.
TiffLayout read_ome(const TiffPages& pages);

/// Axes that pages run along, each with its letter and its size, the fastest first.
using PageAxes = std::vector<std::pair<char, std::int64_t>>;

/// The layout of `count` pages in that order. Z gives the slices, and C and then T the channels.
TiffLayout arrange_pages(const PageAxes& axes, std::int64_t count);

}  // namespace voxgrad::itk_bridge
