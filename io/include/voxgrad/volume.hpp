// A scan and its place in space.
//
// Scanners count voxels as (x, y, z) with x fastest; tensors are (D, H, W) with W fastest. So x runs along W, y along
// H and z along D, and everything in this file lists x first.
#pragma once
#include <array>
#include <voxgrad/tensor.hpp>

namespace voxgrad {

/// Four rows that take a voxel's index (x, y, z, 1) to its centre (right, anterior, superior, 1), as in nibabel.
using Affine = std::array<std::array<double, 4>, 4>;

inline constexpr Affine identity_affine = {{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}, {0, 0, 0, 1}}};

/// Unknown lengths count as millimetres.
enum class LengthUnit { Unknown, Meter, Millimeter, Micron };

/// Where the voxels lie. The members are what a NIfTI file says, in its own unit; the functions give millimetres.
struct VolumeGeometry {
  std::array<double, 3> spacing = {1, 1, 1};  ///< along x, y, z
  Affine qform = identity_affine;             ///< a rotation or reflection of `spacing`, and a shift
  int qform_code = 0;                         ///< 0 absent, 1 scanner, 2 aligned, 3 Talairach, 4 MNI, 5 template
  Affine sform = identity_affine;             ///< any affine, shear included
  int sform_code = 0;                         ///< as `qform_code`
  LengthUnit unit = LengthUnit::Millimeter;
  double time_step = 0;   ///< seconds from one channel to the next in a time series; otherwise 0
  int nifti_version = 1;  ///< 2 stores all of this in double precision
  /// How many axes a file of one channel has: 2 for a single plane, or 4 for a series of one time point. It is kept so
  /// that a mask can be written in its scan's shape.
  int nifti_axes = 3;

  /// The geometry whose sform is `affine`, in millimetres, and whose qform is as near to it as a qform can be.
  static VolumeGeometry from_affine(const Affine& affine);

  /// Voxel to world in millimetres: the sform if there is one, or else the qform, or else the spacing alone.
  Affine affine() const;
  /// Millimetres between neighbours along x, y, z, by `affine()`.
  std::array<double, 3> voxel_size() const;
};

struct Volume {
  Tensor data = {};  ///< (C, D, H, W)
  VolumeGeometry geometry = {};
};

}  // namespace voxgrad
