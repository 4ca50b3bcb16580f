#pragma once
#include <vector>
#include <voxgrad/volume.hpp>

#include "dicom/slices.hpp"

namespace voxgrad::itk_bridge {

/// Slices that have been put in order as a volume.
struct DicomSeries {
  /// For each position, from the lowest along the normal, a slice for each time point or echo.
  std::vector<std::vector<DicomSlice>> positions;
  Affine affine;       ///< in voxgrad's world
  bool has_positions;  ///< without them, the slices were stacked by their locations or their numbers
};

/// Throws unless the slices make one evenly spaced volume, or several at the same place.
DicomSeries arrange_slices(std::vector<DicomSlice> slices);

}  // namespace voxgrad::itk_bridge
