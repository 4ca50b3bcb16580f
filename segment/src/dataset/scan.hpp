// Reading the files of one case onto one grid.
#pragma once
#include <cstdint>
#include <string>
#include <vector>
#include <voxgrad/nifti.hpp>

#include "dataset/grid_match.hpp"
#include "dataset/scan_files.hpp"
#include "voxels/orientation.hpp"

namespace voxgrad::segment {

/// A file whose header has been read, and is within the limits. Errors name the file.
struct ScanFile {
  explicit ScanFile(Path file);

  /// Reorders this file's axes to match those of `reference` as it is stored. Throws unless the two are on one grid.
  Orientation reorder_to(const ScanFile& reference) const;

  Path path;
  Grid grid;
};

/// An image whose axes have been put in the order that the caller asked for. It owns its voxels, so they may be
/// changed.
struct Scan {
  Tensor data;  ///< Float32, (C, D, H, W), contiguous and finite
  Spacing spacing = {};
  VolumeGeometry geometry;                  ///< as stored
  std::vector<std::int64_t> replaced = {};  ///< how many values of each channel were not finite, and are now its lowest
};

/// Throws unless a volume of this shape and geometry can be segmented. The message starts with `name`.
void check_volume(const std::string& name, const Shape& shape, const VolumeGeometry& geometry);

/// Reads the files as the channels of one image. `axes` is as `Orientation` takes it.
Scan read_scan(const std::vector<Path>& files, const std::string& axes);
/// Makes a scan from a copy of an image in memory.
Scan copy_scan(const Volume& volume, const std::string& axes);

/// Logs a warning for each channel in which values were replaced. `files` are what the scan was read from.
void warn_of_replaced(const Scan& scan, const std::vector<Path>& files);

/// Reads a mask as Int32 (D, H, W), with its axes as `reference` stores its own.
Tensor read_stored_labels(const Path& file, const ScanFile& reference);
/// Reads a mask as Int32 (D, H, W), with its voxels where `read_scan` puts those of `reference`.
Tensor read_labels(const Path& file, const ScanFile& reference, const std::string& axes);

}  // namespace voxgrad::segment
