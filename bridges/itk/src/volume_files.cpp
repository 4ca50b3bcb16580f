// Chooses the reader or the writer by the format, and puts the file's name into every error.
#include <voxgrad/itk.hpp>
#include <voxgrad/nifti.hpp>

#include "checks.hpp"
#include "dicom/series.hpp"
#include "folders/scan_files.hpp"
#include "image_files.hpp"
#include "itk_headers.hpp"
#include "tiff/stack.hpp"

namespace voxgrad {
namespace {

using namespace itk_bridge;
namespace fs = std::filesystem;

template <class Work>
auto on_file(std::string_view op, const fs::path& path, const Work& work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const itk::ExceptionObject& error) {
    fail("{}: {}: {}", op, path.string(), error.GetDescription());
  } catch (const std::exception& error) {
    fail("{}: {}: {}", op, path.string(), error.what());
  }
}

bool is_image_format(std::string_view format) { return format == "NRRD" || format == "MetaImage" || format == "TIFF"; }

std::string_view format_to_read(std::string_view op, const fs::path& path) {
  if (std::error_code unreadable; !fs::exists(path, unreadable))
    fail("{}: {}: there is no such file or folder", op, path.string());
  const std::string_view format = fs::is_directory(path) ? "DICOM" : data::scan_format(path);
  if (format.empty()) return "NIfTI";  // which `read_nifti` knows by its contents, whatever its name
  if (format != "NIfTI" && format != "DICOM" && !is_image_format(format)) {
    fail("{}: {}: is in the {} format, which voxgrad cannot read; convert it to NIfTI", op, path.string(), format);
  }
  return format;
}

}  // namespace

Volume read_volume(const fs::path& path, DType dtype) {
  constexpr std::string_view op = "read_volume";
  const std::string_view format = format_to_read(op, path);
  if (format == "NIfTI") return read_nifti(path, dtype);
  return on_file(op, path, [&]() -> Volume {
    if (format == "TIFF") {
      const TiffStack stack(path);
      return {stack.read(dtype), stack.header().geometry};
    }
    if (format != "DICOM") return read_image(path, format, dtype);
    const DicomSeries series(path);
    return {series.read(dtype), series.header().geometry};
  });
}

VolumeHeader read_volume_header(const fs::path& path) {
  constexpr std::string_view op = "read_volume_header";
  const std::string_view format = format_to_read(op, path);
  if (format == "NIfTI") {
    const NiftiHeader header = read_nifti_header(path);
    return {header.shape, header.geometry};
  }
  return on_file(op, path, [&]() -> VolumeHeader {
    if (format == "TIFF") return TiffStack(path).header();
    return format == "DICOM" ? DicomSeries(path).header() : read_image_header(path, format);
  });
}

void write_volume(const fs::path& path, const Tensor& data, const VolumeGeometry& geometry) {
  constexpr std::string_view op = "write_volume";
  const std::string_view format = data::scan_format(path);
  if (format == "NIfTI") return write_nifti(path, data, geometry);
  check_defined(op, "data", data);
  on_file(op, path, [&] {
    if (!is_image_format(format)) fail("expected a name that ends in .nii, .nii.gz, .nrrd, .nhdr, .mha, .mhd or .tif");
    if ((data.dim() != 3 && data.dim() != 4) || data.numel() == 0) {
      fail("expected data of shape (C, D, H, W) or (D, H, W), and not empty, but got {}", to_string(data.shape()));
    }
    write_image(path, format, {data.dim() == 3 ? data.detach().unsqueeze(0) : data, geometry});
  });
}

VolumeIO itk_io() { return {.read = read_volume, .read_header = read_volume_header, .write = write_volume}; }

}  // namespace voxgrad
