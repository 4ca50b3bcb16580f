#pragma once
#include "stored/volume_builder.hpp"
#include "tiff/layout.hpp"
#include "tiff/tiff_file.hpp"

namespace voxgrad::itk_bridge {

/// Decodes the file's current page into one slice of the volume, with a channel for each sample of a pixel.
void read_page(TiffFile& file, const TiffPages& pages, const TiffLayout& layout, const PlaneTarget& target,
               VolumeBuilder& volume);

}  // namespace voxgrad::itk_bridge
