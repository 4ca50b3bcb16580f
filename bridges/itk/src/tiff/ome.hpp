#pragma once
#include "tiff/layout.hpp"

namespace voxgrad::itk_bridge {

/// The layout that a description in OME-XML gives. Throws unless it is of one image whose planes are all in this file.
TiffLayout read_ome(const TiffPages& pages);

}  // namespace voxgrad::itk_bridge
