// Files store their axes in any order and direction, but a network should always see the body the same way round.
#pragma once
#include <string>
#include <voxgrad/volume.hpp>

#include "voxels/grid.hpp"

namespace voxgrad::data {

/// Three letters say where D, H and W point: to the patient's right (R), front (A) or head (S), or the opposite way
/// (L, P, I).
inline const std::string standard_axes = "SAR";

/// Which of D (0), H (1) and W (2) points that way.
inline int axis_towards(const std::string& axes, char direction) {
  return axes[0] == direction ? 0 : axes[1] == direction ? 1 : 2;
}

/// The exchange and reversal of a volume's axes that brings them nearest to `axes`. It moves voxels, and changes none.
class AxisOrder {
 public:
  AxisOrder(const VolumeGeometry& geometry, const std::string& axes);

  /// The spacing and the size of the volume once it is oriented.
  const Lengths& spacing() const { return spacing_; }
  Int3 size(const Shape& stored) const;
  /// Where an oriented voxel lies, in millimetres.
  std::array<double, 3> position(Int3 voxel, const Shape& stored) const;

  /// Takes the index (d, h, w) of an oriented voxel to the index that it is stored at.
  Affine to_stored(Int3 stored_size) const;

  /// From (C, D, H, W) as stored to oriented, and back. The results are contiguous, and may be the tensor itself.
  Tensor apply(const Tensor& stored) const;
  Tensor undo(const Tensor& oriented) const;

 private:
  Tensor reverse(const Tensor& oriented) const;

  Affine affine_;
  Int3 source_;  // the stored axis (0 is D) behind each oriented one
  std::array<bool, 3> reversed_ = {};
  Lengths spacing_ = {};
};

}  // namespace voxgrad::data
