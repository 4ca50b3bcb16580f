#pragma once
#include <filesystem>
#include <functional>
#include <voxgrad/volume.hpp>

namespace voxgrad {

/// The size of a volume, and where it lies.
struct VolumeHeader {
  Shape shape = {};  ///< (C, D, H, W)
  VolumeGeometry geometry = {};
};

/// The functions through which datasets and `Segmenter` read and write scans. Left empty, they handle NIfTI.
/// `itk_io()` of <voxgrad/itk.hpp> adds DICOM, NRRD, MetaImage and TIFF. Several threads may call them at once.
struct VolumeIO {
  std::function<Volume(const std::filesystem::path&, DType)> read = {};
  /// It saves time, and is optional: without it the whole file is read.
  std::function<VolumeHeader(const std::filesystem::path&)> read_header = {};
  std::function<void(const std::filesystem::path&, const Tensor&, const VolumeGeometry&)> write = {};
};

}  // namespace voxgrad
