// A TIFF file is just a list of pages. ImageJ and OME-TIFF, which microscopes write, say in its description which pages
// are slices, channels and time points, and how large a voxel is.
#pragma once
#include <array>
#include <cstdint>
#include <string>

namespace voxgrad::itk_bridge {

/// Slice z of channel c is page  z * slice_step + c % colours * colour_step + c / colours * time_step.
struct PageLayout {
  std::int64_t slices = 1;
  std::int64_t colours = 1;
  std::int64_t times = 1;
  std::int64_t slice_step = 1;
  std::int64_t colour_step = 0;
  std::int64_t time_step = 0;
};

struct TiffLayout {
  PageLayout pages = {};
  std::array<double, 3> voxel_size = {1, 1, 1};  ///< millimetres along x, y and z
};

/// `plain` is what the file would be without a description. `resolution` is in pixels to the unit, or 0 if not known.
TiffLayout read_tiff_layout(const std::string& description, const TiffLayout& plain, std::array<float, 2> resolution);

}  // namespace voxgrad::itk_bridge
