#pragma once
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>
#include <voxgrad/volume.hpp>

namespace voxgrad {

/// The size of a volume, and where it lies.
struct VolumeHeader {
  Shape shape = {};  ///< (C, D, H, W)
  VolumeGeometry geometry = {};
};

/// The name of each label value of a mask.
using LabelNames = std::map<std::int32_t, std::string>;

/// A named structure in a mask that 3D Slicer saved: the voxels of channel `layer` that hold `value`.
struct MaskSegment {
  std::string name = {};
  std::int64_t layer = 0;
  std::int32_t value = 1;
};

/// The functions through which datasets and `Segmenter` read and write scans. Left empty, they handle NIfTI.
/// `itk_io()` of <voxgrad/itk.hpp> adds DICOM, NRRD, MetaImage and TIFF. Several threads may call them at once.
struct VolumeIO {
  std::function<Volume(const std::filesystem::path&, DType)> read = {};
  /// It saves time, and is optional: without it the whole file is read.
  std::function<VolumeHeader(const std::filesystem::path&)> read_header = {};
  std::function<void(const std::filesystem::path&, const Tensor&, const VolumeGeometry&)> write = {};
  /// These two are optional too. Without them, masks are read and written with no names.
  std::function<std::optional<std::vector<MaskSegment>>(const std::filesystem::path&)> read_segments = {};
  std::function<void(const std::filesystem::path&, const Tensor&, const VolumeGeometry&, const LabelNames&)>
      write_mask = {};
};

}  // namespace voxgrad
