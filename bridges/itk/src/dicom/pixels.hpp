// The pixels of one DICOM file, as parts 3 and 5 of the standard define them: the Image Pixel and Modality LUT modules.
#pragma once
#include "dicom/gdcm.hpp"
#include "dicom/slices.hpp"
#include "stored/volume_builder.hpp"

namespace voxgrad::itk_bridge {

class Attributes;

/// Throws, with the reason, if the pixels are of a kind that is not supported.
void check_pixel_type(const Attributes& file);

class DicomPixels {
 public:
  /// Decodes the whole file that the slice is a part of. That can be done only once, since it frees what was parsed.
  explicit DicomPixels(const DicomSlice& slice);

  std::span<const char> bytes() const { return frames_.bytes; }
  /// Where one sample of each pixel of a slice lies among those bytes.
  StoredPlane plane(const DicomSlice& slice, std::int64_t sample) const;

 private:
  DecodedFrames frames_;
  StoredNumber number_;
  std::int64_t rows_ = 0;
  std::int64_t columns_ = 0;
};

}  // namespace voxgrad::itk_bridge
