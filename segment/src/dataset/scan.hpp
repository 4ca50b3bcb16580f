// Reading the files of one case onto one grid.
#pragma once
#include <cstdint>
#include <string>
#include <vector>
#include <voxgrad/nifti.hpp>

#include "dataset/scan_files.hpp"
#include "voxels/orientation.hpp"

namespace voxgrad::segment {

/// A NIfTI file whose header has been read and found within the limits. Errors name the file.
struct ScanFile {
  explicit ScanFile(Path file);

  /// The geometry to orient this file by, so that its voxels lie over those of `reference`. Throws unless the two are
  /// on one grid, up to rounding and to the order and direction of the axes.
  VolumeGeometry geometry_over(const ScanFile& reference) const;

  Path path;
  NiftiHeader header;
};

/// An image that has been oriented, and is ours to change.
struct Scan {
  Tensor data;  ///< Float32, (C, D, H, W), contiguous and finite
  Spacing spacing = {};
  VolumeGeometry geometry;                  ///< as stored
  std::vector<std::int64_t> replaced = {};  ///< how many values of each channel were not finite, and are now its lowest
};

/// Throws unless a volume of this shape and geometry can be segmented. The message starts with `name`.
void check_volume(const std::string& name, const Shape& shape, const VolumeGeometry& geometry);

/// The channels of all the files, in order.
Scan read_scan(const std::vector<Path>& files, const std::string& axes);
/// The same from memory. It leaves `volume` as it is.
Scan copy_scan(const Volume& volume, const std::string& axes);

/// Logs a warning for each channel in which values were replaced. `files` are what the scan was read from.
void warn_of_replaced(const Scan& scan, const std::vector<Path>& files);

/// Label values as Int32 (D, H, W), oriented as `reference` would be.
Tensor read_labels(const Path& file, const ScanFile& reference, const std::string& axes);

}  // namespace voxgrad::segment
