// NIfTI-1 and NIfTI-2 files: .nii, and .hdr with .img, each with or without .gz, in any letter case and byte order.
#pragma once
#include <cstdint>
#include <filesystem>
#include <string>
#include <voxgrad/volume.hpp>

namespace voxgrad {

/// A file with more values than this, over all its channels, is refused.
inline constexpr std::int64_t max_nifti_values = std::int64_t{1} << 33;

/// Reads a volume as (C, D, H, W), scaled by the file's slope and intercept. Time points and vector components become
/// channels. Floats keep NaN. For a whole-number dtype, values are rounded, and the file is refused if one is more
/// than 0.1 from a whole number or out of the dtype's range.
Volume read_nifti(const std::filesystem::path& path, DType dtype = DType::Float32);

/// What a file says about itself.
struct NiftiHeader {
  Shape shape = {};           ///< (C, D, H, W)
  std::string datatype = {};  ///< as stored: "int16", "float32", ...
  VolumeGeometry geometry = {};
};

/// Makes every check of `read_nifti` that needs no voxels.
NiftiHeader read_nifti_header(const std::filesystem::path& path);

/// What a file's channels mean.
enum class NiftiIntent {
  None,    ///< separate images, such as time points. They are stored along the fourth axis
  Vector,  ///< the components of one vector for each voxel. They are stored along the fifth axis, as the standard asks
  /// A vector of three components that say how far each voxel moves to the patient's right, front and head, in the
  /// geometry's unit. ITK and 3D Slicer open such a file as a displacement field.
  Displacement,
};

struct WriteNiftiOptions {
  NiftiIntent intent = NiftiIntent::None;
};

/// Writes (C, D, H, W) or (D, H, W) in the tensor's own dtype, atomically. The extension picks the kind of file.
void write_nifti(const std::filesystem::path& path, const Tensor& data, const VolumeGeometry& geometry = {},
                 const WriteNiftiOptions& options = {});

}  // namespace voxgrad
