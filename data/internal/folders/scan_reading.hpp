// Reading the files of one case onto one grid.
#pragma once
#include <cstdint>
#include <string>
#include <vector>
#include <voxgrad/volume_io.hpp>

#include "folders/grid_match.hpp"
#include "folders/scan_files.hpp"
#include "folders/segment_labels.hpp"

namespace voxgrad::data {

/// A file whose header has been read, and is within the limits. Errors name the file.
class ScanFile {
 public:
  /// `io` must outlive this object.
  ScanFile(Path file, const VolumeIO& io);

  /// Reads the voxels, with their axes in the order in which `reference` stores its own. Throws unless the two files
  /// are on one grid.
  Tensor read_over(const ScanFile& reference, DType dtype) const;

  Path path;
  VolumeHeader header;

 protected:
  Tensor read(DType dtype) const;

 private:
  const VolumeIO* io_;
};

struct MaskFile : ScanFile {
  MaskFile(Path file, const VolumeIO& io);

  /// `read_over`, as Int32 (D, H, W). A segmentation of 3D Slicer may be cropped, or in layers, and its segments get
  /// their labels by name.
  Tensor read_labels_over(const ScanFile& reference, const SegmentLabels& labels) const;

  std::optional<std::vector<MaskSegment>> segments;  ///< if it is such a segmentation
};

/// Throws unless a volume of this shape and geometry is within the limits. The message starts with `name`.
void check_volume(const std::string& name, const VolumeHeader& header);

/// Reads `first` and then the other files as the channels of one Float32 image.
Tensor read_channels(const ScanFile& first, const std::vector<Path>& others, const VolumeIO& io);

/// Replaces each NaN or infinite value of a contiguous Float32 image with the lowest value of its channel. Returns a
/// warning for each channel that had any. `files` are what the image was read from.
std::vector<std::string> replace_non_finite(Tensor& image, const std::vector<Path>& files);

/// Writes a mask through `io`, or as NIfTI if that has no writer.
void write_labels(const Path& path, const Volume& mask, const LabelNames& names, const VolumeIO& io);

}  // namespace voxgrad::data
