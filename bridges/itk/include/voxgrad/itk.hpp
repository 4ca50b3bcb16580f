// Scans in the formats that ITK reads: NRRD (.nrrd, .nhdr), MetaImage (.mha, .mhd), TIFF stacks (.tif, .tiff) and
// DICOM. NIfTI files go to `read_nifti` and `write_nifti`, so these functions serve for every format. Link
// voxgrad::itk.
//
// ITK's world runs to the patient's left, back and head (LPS). Geometries here are voxgrad's own: right, front and
// head.
#pragma once
#include <filesystem>
#include <voxgrad/volume_io.hpp>

namespace voxgrad {

/// Reads a file, or a folder that holds one DICOM series, as (C, D, H, W). Vector components and time points become
/// channels. For a whole-number dtype the rules are those of `read_nifti`.
///
/// DICOM slices are ordered by their position, and each is rescaled by its own slope and intercept. A folder with
/// several series, a missing slice or uneven spacing is refused, with a message that says so.
Volume read_volume(const std::filesystem::path& path, DType dtype = DType::Float32);

/// The shape and the geometry that `read_volume` would give, without decoding any voxel.
VolumeHeader read_volume_header(const std::filesystem::path& path);

/// Writes (C, D, H, W) or (D, H, W) in the tensor's own dtype, atomically. The extension picks the format, which cannot
/// be DICOM. A TIFF stack keeps its voxel size, but no place in space.
void write_volume(const std::filesystem::path& path, const Tensor& data, const VolumeGeometry& geometry = {});

/// The segments that a NRRD file names, if it is a segmentation as 3D Slicer saves it. `read_volume` gives such a file
/// as it is stored, with a channel for each layer.
std::optional<std::vector<MaskSegment>> read_segments(const std::filesystem::path& path);

/// As `write_volume`. A NRRD file also gets a segment for each named label above 0, which 3D Slicer shows by its name.
void write_mask(const std::filesystem::path& path, const Tensor& labels, const VolumeGeometry& geometry,
                const LabelNames& names);

/// All of these functions, for a dataset or a `Segmenter`:  vg::DecathlonDataset scans("liver", vg::itk_io());
VolumeIO itk_io();

}  // namespace voxgrad
