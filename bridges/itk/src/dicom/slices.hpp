// One DICOM file as a list of slices. Most files hold one. A multi-frame file holds one in each frame, and a Siemens
// mosaic holds them as the tiles of one large picture.
#pragma once
#include <compare>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "voxels/affine.hpp"

class DcmFileFormat;

namespace voxgrad::itk_bridge {

/// What tells apart the slices that lie at one position. They are sorted by these members, in this order.
struct SliceKind {
  std::vector<double> time_point = {};
  std::vector<double> echo = {};
  std::vector<double> contrast = {};  ///< the sequence's times, the flip angle, the b-value and the voltage
  std::string image_type = {};        ///< such as magnitude or phase, and water or fat
  std::vector<double> moment = {};    ///< when it was taken, by each clock that the file has
  std::vector<double> gradient = {};  ///< the direction of diffusion

  friend auto operator<=>(const SliceKind&, const SliceKind&) = default;
};

/// Positions and directions are in DICOM's world, in millimetres.
struct DicomSlice {
  std::filesystem::path file = {};
  std::shared_ptr<DcmFileFormat> parsed = {};
  std::string series = {};       ///< its unique identifier
  std::string description = {};  ///< of the series, for messages
  std::string instance = {};     ///< the file's unique identifier
  double instance_number = 0;
  bool is_localizer = false;  ///< a scout view, which some scanners put into the series that was planned on it
  std::int64_t parts = 1;     ///< the files that a multi-frame image has been cut into; 0 if it does not say how many
  SliceKind kind = {};
  std::vector<double> written = {};  ///< when its pixels were made, which need not follow the order of acquisition

  std::int64_t frame = 0;
  std::int64_t top = 0;  ///< where the slice lies in its frame, if that is a mosaic
  std::int64_t left = 0;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t samples = 1;  ///< for each pixel: 3 for colour
  double slope = 1;
  double intercept = 0;

  std::optional<data::Point> position = {};  ///< of the first pixel's centre
  std::optional<double> height = {};         ///< along the normal, for when there is no position
  bool has_orientation = false;
  bool has_pixel_spacing = false;
  data::Point along_row = {1, 0, 0};  ///< the step from one pixel to the next in its row
  data::Point along_column = {0, 1, 0};
  double thickness = 0;  ///< the distance to the next slice, for when positions cannot tell it; 0 if it is not stated

  /// The unit vector that is at right angles to the slice.
  data::Point normal() const { return data::unit_normal(along_row, along_column); }
  std::string name() const { return file.filename().string(); }
};

/// Reads no pixels. A file that is no image, such as a report or a structure set, has no slices.
std::vector<DicomSlice> read_slices(const std::filesystem::path& file);

}  // namespace voxgrad::itk_bridge
