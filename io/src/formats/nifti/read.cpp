#include <algorithm>
#include <bit>
#include <cmath>
#include <memory>
#include <voxgrad/nifti.hpp>

#include "bytes/elements.hpp"
#include "formats/nifti/file_name.hpp"
#include "formats/nifti/header.hpp"
#include "geometry/quaternion.hpp"

namespace voxgrad {
namespace {

// What either version of the header says.
struct Contents {
  StoredArray voxels;
  VolumeGeometry geometry;
  std::int64_t offset = 0;  // of the voxels in their file
};

Shape parse_shape(const InputFile& file, const nifti::Header& header) {
  constexpr int first_cifti_intent = 3000;
  if (header.intent_code >= first_cifti_intent && header.intent_code < first_cifti_intent + 100) {
    file.refuse("expected a volume, got a CIFTI matrix");
  }
  if (header.dim[0] < 1 || header.dim[0] > 7) file.refuse("expected 1 to 7 axes, got {}", header.dim[0]);
  Shape sizes(header.dim[0]);
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) sizes[axis] = header.dim[axis + 1];
  const std::string stated = to_string(sizes);
  std::int64_t values = 1;
  for (const std::int64_t size : sizes) {
    if (size < 1) file.refuse("expected sizes of 1 or more, got {}", stated);
    if (size > max_nifti_values / values) file.refuse("expected at most {} values, got {}", max_nifti_values, stated);
    values *= size;
  }
  sizes.resize(7, 1);
  if (sizes[5] * sizes[6] > 1) file.refuse("expected a volume of up to 5 axes, got {}", stated);
  return {sizes[3] * sizes[4], sizes[2], sizes[1], sizes[0]};
}

// As in nibabel, a code that the standard lacks counts as none.
int known_code(int code) { return code >= 0 && code <= nifti::last_form_code ? code : 0; }

double seconds_in(int units) {
  switch (units & nifti::time_unit_bits) {
    case nifti::seconds: return 1;
    case nifti::milliseconds: return 1e-3;
    case nifti::microseconds: return 1e-6;
    default: return 0;
  }
}

VolumeGeometry parse_geometry(const InputFile& file, const nifti::Header& header) {
  VolumeGeometry geometry = {.qform_code = known_code(header.qform_code), .sform_code = known_code(header.sform_code)};
  for (int axis = 0; axis < 3; ++axis) {
    const double step = header.pixdim[axis + 1];
    geometry.spacing[axis] = std::isnormal(step) ? std::abs(step) : 1;
  }
  if (geometry.qform_code > 0) {
    const double handedness = header.pixdim[0] < 0 ? -1 : 1;
    geometry.qform =
        to_affine({.rotation = header.quatern, .offset = header.qoffset, .handedness = handedness}, geometry.spacing);
  }
  for (int i = 0; i < 12 && geometry.sform_code > 0; ++i) geometry.sform[i / 4][i % 4] = header.srow[i];
  if (!is_finite(geometry.qform)) file.refuse("expected a finite qform, got NaN or infinity");
  if (!is_finite(geometry.sform)) file.refuse("expected a finite sform, got NaN or infinity");

  const auto unit = static_cast<LengthUnit>(header.xyzt_units & nifti::length_unit_bits);
  geometry.unit = unit <= LengthUnit::Micron ? unit : LengthUnit::Unknown;
  if (header.dim[0] >= 4 && std::isnormal(header.pixdim[4])) {
    geometry.time_step = std::abs(header.pixdim[4]) * seconds_in(header.xyzt_units);
  }
  return geometry;
}

// The datatypes of the standard that no tensor can hold.
std::string_view name_of_refused(int datatype) {
  switch (datatype) {
    case 1: return "BINARY";
    case 32: return "COMPLEX64";
    case 128: return "RGB24";
    case 1536: return "FLOAT128";
    case 1792: return "COMPLEX128";
    case 2048: return "COMPLEX256";
    case 2304: return "RGBA32";
    default: return "unknown";
  }
}

// Reads what follows the header's first field, its size.
Contents read_rest_of_header(InputFile& file, int version, bool big_endian, bool is_pair) {
  std::string bytes(nifti::header_size(version), '\0');
  file.read(bytes.data() + 4, bytes.size() - 4, "the header");
  const nifti::Header header = nifti::decode(bytes, version, big_endian);
  const auto [letter, kind, digit, end] = header.magic;
  if (letter != 'n' || (kind != '+' && kind != 'i') || digit != '0' + version || end != '\0') {
    file.refuse(
        "expected NIfTI, got a header without its mark: Analyze 7.5, perhaps, which cannot tell left from right");
  }

  StoredArray voxels = {.shape = parse_shape(file, header),
                        .type = find_stored_type(&StoredType::in_nifti, header.datatype),
                        .big_endian = big_endian};
  if (voxels.type == nullptr) {
    file.refuse("expected voxels of integers, float32 or float64, got datatype {} ({})", header.datatype,
                name_of_refused(header.datatype));
  }
  if (std::isfinite(header.scl_slope) && header.scl_slope != 0) {
    voxels.slope = header.scl_slope;
    voxels.intercept = std::isfinite(header.scl_inter) ? header.scl_inter : 0;
  }

  const double offset = header.vox_offset;
  if (!(std::abs(offset) < 1e15)) file.refuse("expected the voxels' offset to lie in the file, got {}", offset);
  // In a .nii file the voxels come after the header and four more bytes. The standard reads a smaller offset as that.
  const std::int64_t least_offset = is_pair ? 0 : std::ssize(bytes) + 4;
  VolumeGeometry geometry = parse_geometry(file, header);
  geometry.nifti_version = version;
  if (voxels.shape[0] == 1) geometry.nifti_axes = header.dim[0];
  return {voxels, geometry, std::max(static_cast<std::int64_t>(offset), least_offset)};
}

// The header's size, in one byte order or the other, tells both the version and the order.
Contents read_header(InputFile& file, bool is_pair) {
  std::array<char, 4> size = {};
  file.read(size.data(), size.size(), "the header");
  for (const bool big_endian : {false, true}) {
    for (const int version : {1, 2}) {
      if (std::bit_cast<std::int32_t>(size) != nifti::header_size(version)) continue;
      return read_rest_of_header(file, version, big_endian, is_pair);
    }
    std::ranges::reverse(size);
  }
  file.refuse("not a NIfTI file: expected it to start with a header size of 348 or 540, got {}",
              std::bit_cast<std::uint32_t>(size));
}

// A checked header, and the open file that holds the voxels.
struct OpenNifti {
  Contents contents;
  std::unique_ptr<InputFile> file;
};

OpenNifti open_nifti(std::string_view op, const std::filesystem::path& path) {
  using Gzip = InputFile::Gzip;
  const NiftiName name(path);
  // Errors about the other file of a pair name both.
  const std::string partner_op = fmt::format("{}: {}: its other half", op, path.string());
  const bool given_voxels = name.extension == ".img";

  auto file = std::make_unique<InputFile>(given_voxels ? partner_op : op, given_voxels ? name.find_partner() : path,
                                          Gzip::IfItIs);
  const Contents contents = read_header(*file, name.is_pair());
  if (name.is_pair()) {
    file->check_end();
    // An .img file has no header, so its voxels can start with gzip's magic number by chance. The name decides.
    const std::filesystem::path voxels = given_voxels ? path : name.find_partner();
    file = std::make_unique<InputFile>(given_voxels ? op : partner_op, voxels,
                                       NiftiName(voxels).gzip.empty() ? Gzip::Never : Gzip::IfItIs);
  }
  file->skip_to(contents.offset, "what precedes the voxels");
  file->require(stored_bytes(*file, contents.voxels, "the voxels"), "the voxels");
  return {contents, std::move(file)};
}

}  // namespace

Volume read_nifti(const std::filesystem::path& path, DType dtype) {
  const auto [contents, file] = open_nifti("read_nifti", path);
  const Tensor data = read_elements(*file, contents.voxels, dtype, "the voxels");
  file->check_end();
  return {data, contents.geometry};
}

NiftiHeader read_nifti_header(const std::filesystem::path& path) {
  const Contents contents = open_nifti("read_nifti_header", path).contents;
  return {contents.voxels.shape, std::string(contents.voxels.type->name), contents.geometry};
}

}  // namespace voxgrad
