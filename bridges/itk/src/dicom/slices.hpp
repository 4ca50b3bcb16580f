// One DICOM file as a list of slices. Most files hold one. A multi-frame file holds one in each frame, and a Siemens
// mosaic holds them as the tiles of one large picture. The files are parsed and decoded by GDCM, as ITK's are.
#pragma once
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "stored_values.hpp"
#include "voxels/affine.hpp"

namespace voxgrad::itk_bridge {

/// Positions and directions are in DICOM's world, in millimetres.
struct DicomSlice {
  std::filesystem::path file = {};
  std::string series = {};       ///< its unique identifier
  std::string description = {};  ///< of the series, for messages
  std::string instance = {};     ///< the file's unique identifier
  double instance_number = 0;
  bool is_localizer = false;  ///< a scout view, which some scanners put into the series that was planned on it

  std::int64_t frame = 0;
  std::int64_t top = 0;  ///< where the slice lies in its frame, if that is a mosaic
  std::int64_t left = 0;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t samples = 1;  ///< for each pixel: 3 for colour
  double slope = 1;
  double intercept = 0;

  std::optional<data::Point> position = {};  ///< of the first pixel's centre
  data::Point along_row = {1, 0, 0};         ///< the step from one pixel to the next in its row
  data::Point along_column = {0, 1, 0};
  double thickness = 1;  ///< the distance to the next slice, for when positions cannot tell it

  /// The unit vector that is at right angles to the slice.
  data::Point normal() const;
};

/// Reads no pixels. A file that is no image, such as a report or a structure set, has no slices.
std::vector<DicomSlice> read_slices(const std::filesystem::path& file);

/// The decoded pixels of one file.
class DicomPixels {
 public:
  explicit DicomPixels(const std::filesystem::path& file);

  /// Fills `target`, which is (H, W), with one sample of each pixel of the slice, rescaled.
  void convert(const DicomSlice& slice, std::int64_t sample, const Tensor& target) const;

 private:
  std::vector<char> bytes_;
  StoredNumber number_;
  std::int64_t rows_ = 0;
  std::int64_t columns_ = 0;
  bool is_planar_ = false;  // whether each colour has a plane of its own
};

}  // namespace voxgrad::itk_bridge
