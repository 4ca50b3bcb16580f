// Chooses the reader or the writer by the format, and puts the file's name into every error.
#include <cmath>
#include <voxgrad/itk.hpp>
#include <voxgrad/nifti.hpp>

#include "checks.hpp"
#include "dicom/reading.hpp"
#include "folders/scan_files.hpp"
#include "packed/metaimage.hpp"
#include "packed/nrrd.hpp"
#include "tiff/stack.hpp"
#include "tiff/write.hpp"

namespace voxgrad {
namespace {

using namespace itk_bridge;
namespace fs = std::filesystem;

template <class Work>
auto on_file(std::string_view op, const fs::path& path, const Work& work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    fail("{}: {}: there is not enough memory for it", op, path.string());
  } catch (const std::exception& error) {
    fail("{}: {}: {}", op, path.string(), error.what());
  }
}

std::string_view format_to_read(std::string_view op, const fs::path& path) {
  return on_file(op, path, [&]() -> std::string_view {
    if (std::error_code unreadable; !fs::exists(path, unreadable)) fail("there is no such file or folder");
    const std::string_view format = data::scan_format(path);
    if (const auto reason = data::why_unreadable(format)) fail("{}", *reason);
    if (!format.empty()) return format;
    return fs::is_directory(path) ? "DICOM" : "NIfTI";  // which `read_nifti` knows by its contents, whatever its name
  });
}

PackedArray read_packed_header(const fs::path& path, std::string_view format) {
  return format == "NRRD" ? read_nrrd_header(path).array : read_metaimage_header(path);
}

void write_any(std::string_view op, const fs::path& path, const Tensor& data, const VolumeGeometry& geometry,
               const LabelNames& names) {
  const std::string_view format = data::scan_format(path);
  if (format == "NIfTI") return write_nifti(path, data, geometry);
  check_defined(op, "data", data);
  on_file(op, path, [&] {
    if ((data.dim() != 3 && data.dim() != 4) || data.numel() == 0) {
      fail("expected data of shape (C, D, H, W) or (D, H, W), and not empty, but got {}", to_string(data.shape()));
    }
    for (int axis = 0; axis < 3; ++axis) {
      if (std::isnormal(geometry.voxel_size()[axis]) && std::isfinite(geometry.affine()[axis][3])) continue;
      fail("expected a finite geometry, with a spacing above 0");
    }
    const Volume volume = {data.dim() == 3 ? data.detach().unsqueeze(0) : data, geometry};
    if (format == "NRRD") return write_nrrd(path, volume, names);
    if (format == "MetaImage") return write_metaimage(path, volume);
    if (format == "TIFF") return write_tiff(path, volume);
    fail("expected a name that ends in .nii, .nii.gz, .nrrd, .nhdr, .mha, .mhd or .tif");
  });
}

}  // namespace

Volume read_volume(const fs::path& path, DType dtype) {
  constexpr std::string_view op = "read_volume";
  const std::string_view format = format_to_read(op, path);
  if (format == "NIfTI") return read_nifti(path, dtype);
  return on_file(op, path, [&]() -> Volume {
    if (format == "DICOM") return read_dicom(path, dtype);
    if (format == "TIFF") {
      TiffStack stack(path);
      return {stack.read(dtype), stack.header().geometry};
    }
    const PackedArray array = read_packed_header(path, format);
    return {array.read(dtype), array.geometry};
  });
}

VolumeHeader read_volume_header(const fs::path& path) {
  constexpr std::string_view op = "read_volume_header";
  const std::string_view format = format_to_read(op, path);
  if (format == "NIfTI") {
    const NiftiHeader header = read_nifti_header(path);
    return {header.shape, header.geometry};
  }
  return on_file(op, path, [&] {
    if (format == "DICOM") return read_dicom_header(path);
    return format == "TIFF" ? TiffStack(path).header() : read_packed_header(path, format).header();
  });
}

std::optional<std::vector<MaskSegment>> read_segments(const fs::path& path) {
  if (data::scan_format(path) != "NRRD") return std::nullopt;
  return on_file("read_segments", path, [&] { return read_nrrd_header(path).segments; });
}

void write_volume(const fs::path& path, const Tensor& data, const VolumeGeometry& geometry) {
  write_any("write_volume", path, data, geometry, {});
}

void write_mask(const fs::path& path, const Tensor& labels, const VolumeGeometry& geometry, const LabelNames& names) {
  write_any("write_mask", path, labels, geometry, names);
}

VolumeIO itk_io() {
  return {.read = read_volume,
          .read_header = read_volume_header,
          .write = write_volume,
          .read_segments = read_segments,
          .write_mask = write_mask};
}

}  // namespace voxgrad
