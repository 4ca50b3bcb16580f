// The image of a case as the network will see it: with its axes in the order that the plan asks for.
#pragma once
#include <string>
#include <vector>

#include "folders/scan_reading.hpp"
#include "from_data.hpp"

namespace voxgrad::segment {

/// Where, in a folder of predicted masks, their probabilities go.
constexpr const char* probabilities_folder = "probabilities";

/// It owns its voxels, so they may be changed.
struct Scan {
  Tensor data;  ///< Float32, (C, D, H, W), contiguous and finite
  Lengths spacing = {};
  VolumeGeometry geometry;                 ///< as stored
  std::vector<std::string> warnings = {};  ///< about values that were not finite, and have been replaced
  /// Of the voxels of a scan that was read from files. It is the same in any format, and in any order of the axes.
  std::string fingerprint = {};
};

/// Reads the files as the channels of one image. `axes` is as `AxisOrder` takes it.
Scan read_scan(const std::vector<Path>& files, const std::string& axes, const VolumeIO& io);
/// Makes a scan from a copy of an image in memory. Its warnings start with `name`.
Scan copy_scan(const Volume& volume, const std::string& axes, const std::string& name);

/// Reads a mask as Int32 (D, H, W), with its voxels where `read_scan` puts those of `image`.
Tensor read_labels(const Path& mask, const Path& image, const std::string& axes, const VolumeIO& io,
                   const SegmentLabels& segments);

}  // namespace voxgrad::segment
