// From the numbers and the coordinates of a file to those of voxgrad, and back.
#pragma once
#include <cstdint>
#include <span>
#include <vector>
#include <voxgrad/volume_io.hpp>

namespace voxgrad::itk_bridge {

/// A type of number in a file's decoded bytes.
struct StoredNumber {
  enum class Kind { Unsigned, Signed, Float };
  Kind kind = Kind::Unsigned;
  std::int64_t bytes = 1;

  friend bool operator==(const StoredNumber&, const StoredNumber&) = default;
};

/// The type that holds the elements of a tensor bit for bit. The dtype is neither Bool nor of half precision.
StoredNumber stored_number(DType dtype);

/// A rectangle of pixels among decoded bytes. `first` and the steps count numbers, and a step may be negative.
struct StoredPlane {
  StoredNumber number = {};
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t first = 0;
  std::int64_t row_step = 0;
  std::int64_t column_step = 1;
  double slope = 1;  ///< a value is slope * stored + intercept
  double intercept = 0;
};

/// The voxel of a volume that the first pixel of a plane becomes.
struct PlaneTarget {
  std::int64_t channel = 0;
  std::int64_t slice = 0;
  std::int64_t top = 0;
  std::int64_t left = 0;
};

/// Every reader fills its result through this class, which reads no byte outside of what was decoded, and hands out no
/// voxel that was not written.
class VolumeBuilder {
 public:
  /// `shape` is (C, D, H, W).
  VolumeBuilder(const Shape& shape, DType dtype);

  /// Planes must not overlap. Throws if the dtype holds whole numbers, and a value is not one of them.
  void add(std::span<const char> bytes, const StoredPlane& plane, const PlaneTarget& target);
  /// Throws unless the planes have covered the volume.
  Tensor finish() const;

 private:
  Tensor volume_;
  std::vector<double> row_;
  std::int64_t filled_ = 0;
};

/// A volume as the writers take it: from (C, D, H, W) to contiguous (D, H, W, C), in a dtype that files have.
Tensor interleave(const Tensor& volume);

/// The product of the sizes. Throws if that is 0, or past the limit of `read_nifti`.
std::int64_t count_values(const Shape& sizes);

/// Changes an affine from ITK's and DICOM's world (left, back, head) to voxgrad's (right, front, head), or back.
Affine switch_world(Affine affine);

/// The geometry of a file that gives this affine in voxgrad's world. Throws if its voxels have no volume.
VolumeGeometry placed_geometry(const Affine& affine);

}  // namespace voxgrad::itk_bridge
