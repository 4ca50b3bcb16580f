// From the numbers and the coordinates of a file to those of voxgrad.
#pragma once
#include <cstdint>
#include <span>
#include <string>
#include <voxgrad/volume.hpp>

namespace voxgrad::itk_bridge {

/// A type of number in a file's decoded bytes.
struct StoredNumber {
  enum class Kind { Unsigned, Signed, Float };
  Kind kind = Kind::Unsigned;
  std::int64_t bytes = 1;
};

/// One slice among decoded bytes. Positions and steps count numbers, and a value is slope * stored + intercept.
struct StoredSlice {
  const char* bytes = nullptr;
  StoredNumber number = {};
  std::int64_t first = 0;
  std::int64_t row_step = 0;
  std::int64_t column_step = 1;
  double slope = 1;
  double intercept = 0;
};

/// Fills `target`, which is (H, W). Throws if its dtype holds whole numbers, and a value is not one of them.
void convert_slice(const StoredSlice& slice, Tensor target);

/// Room for a volume (C, D, H, W). Throws if the shape is past the limit of `read_nifti`.
Tensor allocate_volume(const Shape& shape, DType dtype);

/// Changes an affine from ITK's and DICOM's world (left, back, head) to voxgrad's (right, front, head), or back.
Affine switch_world(Affine affine);

}  // namespace voxgrad::itk_bridge
