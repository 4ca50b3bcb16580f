#pragma once
#include <filesystem>
#include <vector>
#include <voxgrad/volume_io.hpp>

#include "dicom/slices.hpp"

namespace voxgrad::itk_bridge {

/// The slices of a folder, or of one file, put in order as a volume.
class DicomSeries {
 public:
  /// Reads every header. Throws unless the slices make one evenly spaced volume, or several at the same place.
  explicit DicomSeries(const std::filesystem::path& path);

  const VolumeHeader& header() const { return header_; }
  Tensor read(DType dtype) const;

 private:
  /// For each position, from the lowest along the normal, its slices in the order in which they were taken.
  std::vector<std::vector<DicomSlice>> positions_;
  VolumeHeader header_;
};

}  // namespace voxgrad::itk_bridge
