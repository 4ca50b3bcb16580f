#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <new>
#include <vector>
#include <voxgrad/nifti.hpp>

#include "atomic_file.hpp"
#include "bytes/elements.hpp"
#include "checks.hpp"
#include "formats/nifti/file_name.hpp"
#include "formats/nifti/header.hpp"
#include "geometry/quaternion.hpp"

namespace voxgrad {
namespace {

constexpr std::string_view op = "write_nifti";

void check_geometry(const std::string& name, const VolumeGeometry& geometry) {
  for (const double step : geometry.spacing) {
    if (!std::isfinite(step) || step <= 0) fail("{}: {}: expected a spacing above 0, got {}", op, name, step);
  }
  for (const int code : {geometry.qform_code, geometry.sform_code}) {
    if (code < 0 || code > nifti::last_form_code) {
      fail("{}: {}: expected qform and sform codes from 0 to {}, got {}", op, name, nifti::last_form_code, code);
    }
  }
  if (geometry.nifti_version != 1 && geometry.nifti_version != 2) {
    fail("{}: {}: expected a nifti_version of 1 or 2, got {}", op, name, geometry.nifti_version);
  }
  if (!is_finite(geometry.qform) || !is_finite(geometry.sform)) {
    fail("{}: {}: expected a finite qform and sform, got NaN or infinity", op, name);
  }
  if (geometry.qform_code == 0) return;

  // NIfTI stores three of a quaternion's four numbers. Near a half turn they fix the rotation only to about 0.001.
  const Affine stored = to_affine(to_quaternion(geometry.qform), geometry.spacing);
  for (int row = 0; row < 3; ++row) {
    for (int axis = 0; axis < 3; ++axis) {
      if (std::abs(stored[row][axis] - geometry.qform[row][axis]) <= 1e-3 * geometry.spacing[axis]) continue;
      fail(
          "{}: {}: expected the qform's axes to be at right angles and as long as the spacing ({}, {}, {}); "
          "VolumeGeometry::from_affine makes them agree",
          op, name, geometry.spacing[0], geometry.spacing[1], geometry.spacing[2]);
    }
  }
}

// An axis can be left out of the file only if it has size 1.
int count_axes(const Tensor& volume, const VolumeGeometry& geometry) {
  if (volume.size(0) > 1) return 4;
  const int needed = volume.size(1) > 1 ? 3 : volume.size(2) > 1 ? 2 : 1;
  return std::clamp(geometry.nifti_axes, needed, 7);
}

// The header, and the four zero bytes that say no extension follows.
std::string encode_header(const Tensor& volume, const VolumeGeometry& geometry, NiftiIntent intent, bool is_pair) {
  // NIfTI-1's sizes have only 16 bits.
  const bool is_long = std::ranges::max(volume.shape()) > std::numeric_limits<std::int16_t>::max();
  nifti::Header header = {.version = is_long ? 2 : geometry.nifti_version};
  header.magic = {'n', is_pair ? 'i' : '+', header.version == 1 ? '1' : '2', '\0'};
  header.vox_offset = is_pair ? 0 : nifti::header_size(header.version) + 4;

  const StoredType& type = stored_type_of(volume.dtype());
  header.datatype = type.in_nifti;
  header.bitpix = 8 * type.bytes;
  header.scl_slope = 1;
  header.dim[0] = count_axes(volume, geometry);
  for (int axis = 1; axis < 8; ++axis) {
    header.dim[axis] = axis <= 4 ? volume.size(-axis) : 1;
    header.pixdim[axis] = axis <= 3 ? geometry.spacing[axis - 1] : 1;
  }
  if (intent != NiftiIntent::None) {
    constexpr int displacement_code = 1006;
    constexpr int vector_code = 1007;
    header.intent_code = intent == NiftiIntent::Displacement ? displacement_code : vector_code;
    header.dim[0] = 5;
    header.dim[4] = 1;
    header.dim[5] = volume.size(0);
  }
  const bool is_timed = geometry.time_step > 0 && header.dim[4] > 1;
  if (is_timed) header.pixdim[4] = geometry.time_step;
  header.xyzt_units = static_cast<int>(geometry.unit) | (is_timed ? nifti::seconds : 0);

  const Quaternion quaternion = geometry.qform_code > 0 ? to_quaternion(geometry.qform) : Quaternion();
  header.qform_code = geometry.qform_code;
  header.pixdim[0] = quaternion.handedness;
  header.quatern = quaternion.rotation;
  header.qoffset = quaternion.offset;
  header.sform_code = geometry.sform_code;
  for (int i = 0; i < 12 && geometry.sform_code > 0; ++i) header.srow[i] = geometry.sform[i / 4][i % 4];
  return nifti::encode(header) + std::string(4, '\0');
}

void write_gzip(AtomicFile& file, std::initializer_list<std::string_view> pieces) {
  constexpr int gzip_window = 16 + MAX_WBITS;  // adding 16 asks for gzip's wrapper in place of zlib's
  constexpr std::size_t block = 1 << 16;
  z_stream stream = {};
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, gzip_window, 8, Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&deflateEnd)> release(&stream, deflateEnd);

  std::vector<char> compressed(block);
  const auto compress = [&](std::string_view bytes, int flush) {
    stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream.avail_in = bytes.size();
    do {
      stream.next_out = reinterpret_cast<Bytef*>(compressed.data());
      stream.avail_out = block;
      deflate(&stream, flush);
      file.write({compressed.data(), block - stream.avail_out});
    } while (stream.avail_out == 0);
  };
  for (const std::string_view piece : pieces) {
    for (std::size_t first = 0; first < piece.size(); first += block) compress(piece.substr(first, block), Z_NO_FLUSH);
  }
  compress({}, Z_FINISH);
}

void write_pieces(AtomicFile& file, const NiftiName& name, std::initializer_list<std::string_view> pieces) {
  if (!name.gzip.empty()) return write_gzip(file, pieces);
  for (const std::string_view piece : pieces) file.write(piece);
}

}  // namespace

void write_nifti(const std::filesystem::path& path, const Tensor& data, const VolumeGeometry& geometry,
                 const WriteNiftiOptions& options) {
  check_defined(op, "data", data);
  const NiftiName name(path);
  if (name.extension != ".nii" && !name.is_pair()) {
    fail("{}: expected a name that ends in .nii, .hdr or .img, with or without .gz, got {}", op, path.string());
  }
  if ((data.dim() != 3 && data.dim() != 4) || data.numel() == 0 || data.numel() > max_nifti_values) {
    fail("{}: {}: expected data of shape (C, D, H, W) or (D, H, W) with 1 to {} values, got {}", op, path.string(),
         max_nifti_values, to_string(data.shape()));
  }
  if (options.intent == NiftiIntent::Displacement &&
      (data.dim() != 4 || data.size(0) != 3 || !is_floating_point(data.dtype()))) {
    fail("{}: {}: expected a displacement field of floats, (3, D, H, W), got {} {}", op, path.string(),
         to_string(data.dtype()), to_string(data.shape()));
  }
  check_geometry(path.string(), geometry);

  // NIfTI has neither bools nor half precision.
  const DType stored = data.dtype() == DType::Bool ? DType::UInt8
                       : is_half(data.dtype())     ? DType::Float32
                                                   : data.dtype();
  Tensor volume = data.detach().to(stored).contiguous();
  if (volume.dim() == 3) volume = volume.unsqueeze(0);
  const std::string header = encode_header(volume, geometry, options.intent, name.is_pair());

  AtomicFile file(op, path);
  if (name.is_pair()) {
    AtomicFile partner(op, name.partner());
    write_pieces(name.extension == ".hdr" ? file : partner, name, {header});
    write_pieces(name.extension == ".img" ? file : partner, name, {bytes_of(volume)});
    partner.commit();
  } else {
    write_pieces(file, name, {header, bytes_of(volume)});
  }
  file.commit();
}

}  // namespace voxgrad
