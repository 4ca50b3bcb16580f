// The fields are parsed by Teem's NrrdIO, which ITK ships. Their meaning is given by "Definition of NRRD File Format".
#include "packed/nrrd.hpp"

#include <NrrdIO.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <mutex>

#include "fail.hpp"
#include "folders/scan_files.hpp"
#include "packed/header_lines.hpp"
#include "packed/slicer_keys.hpp"
#include "stored/deflate.hpp"
#include "stored/header_text.hpp"
#include "stored_numbers.hpp"
#include "text/json.hpp"
#include "text/text.hpp"
#include "voxels/affine.hpp"

namespace voxgrad::itk_bridge {
namespace {

using data::Point;

/// A header in its three parts. NrrdIO gets only the fields.
struct NrrdText {
  std::string fields;
  std::map<std::string, std::string> keys;
  std::vector<std::filesystem::path> data_files;
  std::int64_t bytes = 0;
};

NrrdText split_header(const std::filesystem::path& path) {
  constexpr std::size_t longest_field = 800;  // NrrdIO quotes a bad line into a buffer of 1 KB
  HeaderLines lines(path);
  NrrdText text = {.fields = lines.next().value_or("") + '\n', .keys = {}, .data_files = {}};
  if (!text.fields.starts_with("NRRD") || text.fields.size() > longest_field) fail("does not start as NRRD does");
  for (std::string line; !(line = lines.next().value_or("")).empty();) {
    const std::size_t colon = line.find(':');
    const std::string name = data::simplified(line.substr(0, colon));
    if (line.starts_with('#')) continue;
    if (const std::size_t key_end = line.find(":="); key_end < line.find(": ")) {
      text.keys[line.substr(0, key_end)] = line.substr(key_end + 2);
    } else if (name == "datafile" && colon != std::string::npos) {
      text.data_files = lines.data_files(trimmed(line.substr(colon + 1)));
    } else if (name != "content" && name != "labels") {
      if (line.size() > longest_field) fail("is damaged: its header has a field of {} characters", line.size());
      text.fields += line + '\n';
    }
  }
  text.bytes = lines.position();
  return text;
}

struct NrrdFields {
  explicit NrrdFields(const std::string& fields) {
    static std::mutex errors_mutex;  // NrrdIO keeps its errors in a global list
    const std::scoped_lock lock(errors_mutex);
    io->skipData = 1;
    if (nrrdStringRead(nrrd.get(), (fields + '\n').c_str(), io.get()) == 0) return;
    const std::unique_ptr<char, decltype(&std::free)> trace(biffGetDone(NRRD), std::free);
    const std::string_view cause = split_words(trace.get(), "\n").back();  // "[nrrd] function: what went wrong"
    fail("its header cannot be read: {}", data::printable(data::as_utf8(trimmed(cause.substr(cause.find(':') + 1)))));
  }

  std::unique_ptr<Nrrd, decltype(&nrrdNuke)> nrrd = {nrrdNew(), nrrdNuke};
  std::unique_ptr<NrrdIoState, decltype(&nrrdIoStateNix)> io = {nrrdIoStateNew(), nrrdIoStateNix};
};

double millimetres_or_1(const char* unit) { return millimetres_in(unit == nullptr ? "" : unit).value_or(1); }

/// A vector of the header's space, in voxgrad's world. A space that names no anatomy counts as DICOM's, as in ITK.
Point to_world(const Nrrd& nrrd, const double* vector) {
  const int space = nrrd.space;
  const bool is_ras = space == nrrdSpaceRightAnteriorSuperior || space == nrrdSpaceRightAnteriorSuperiorTime;
  const bool is_las = space == nrrdSpaceLeftAnteriorSuperior || space == nrrdSpaceLeftAnteriorSuperiorTime;
  const Point signs = {is_ras ? 1.0 : -1.0, is_ras || is_las ? 1.0 : -1.0, 1};
  Point world = {};
  for (unsigned row = 0; row < std::min(nrrd.spaceDim, 3U) && !std::isnan(vector[0]); ++row) {
    world[row] += signs[row] * vector[row] * millimetres_or_1(nrrd.spaceUnits[row]);
  }
  return world;
}

void set_column(Affine& affine, std::size_t column, const Point& values) {
  for (int row = 0; row < 3; ++row) affine[row][column] = values[row];
}

/// The spatial axes are those that have a direction in space.
Affine place_by_directions(const Nrrd& nrrd, std::vector<std::size_t>& spatial) {
  Affine affine = switch_world(identity_affine);
  std::vector<Point> directions;
  for (unsigned axis = 0; axis < nrrd.dim; ++axis) {
    const Point direction = to_world(nrrd, nrrd.axis[axis].spaceDirection);
    if (direction == Point()) continue;
    if (spatial.size() == 3) fail("has more than three axes that run through space");
    set_column(affine, spatial.size(), directions.emplace_back(direction));
    spatial.push_back(axis);
  }
  if (spatial.size() == 2 && nrrd.spaceDim > 2) set_column(affine, 2, data::unit_normal(directions[0], directions[1]));
  if (spatial.size() < std::min({nrrd.dim, nrrd.spaceDim, 2U})) fail("has too few axes with a direction in space");
  set_column(affine, 3, to_world(nrrd, nrrd.spaceOrigin));
  return affine;
}

/// Without directions, the spatial axes are the first three that are of no other kind, and run as DICOM's do.
Affine place_by_spacings(const Nrrd& nrrd, std::vector<std::size_t>& spatial) {
  const auto is_measured = [](const NrrdAxisInfo& info) { return !std::isnan(info.spacing) || !std::isnan(info.min); };
  const bool three_are_measured = std::ranges::count_if(std::span(nrrd.axis, nrrd.dim), is_measured) >= 3;
  Affine affine = identity_affine;
  for (unsigned axis = 0; axis < nrrd.dim && spatial.size() < 3; ++axis) {
    const NrrdAxisInfo& info = nrrd.axis[axis];
    if (three_are_measured && !is_measured(info)) continue;
    if (info.kind != nrrdKindUnknown && info.kind != nrrdKindDomain && info.kind != nrrdKindSpace) continue;
    // "axis mins" and "axis maxs" are the centres of the outermost nodes, or the outer edges of the outermost cells.
    const bool has_cells = info.center != nrrdCenterNode;
    double spacing =
        std::isnan(info.spacing) ? (info.max - info.min) / (info.size - (has_cells ? 0 : 1)) : info.spacing;
    if (!std::isfinite(spacing)) spacing = 1;
    const double origin = std::isnan(info.min) ? 0 : info.min + (has_cells ? spacing / 2 : 0);
    // `to_world` applies the space's units, so an axis with a unit of its own is brought to those.
    const double space_unit = millimetres_or_1(nrrd.spaceUnits[spatial.size()]);
    const double unit = millimetres_in(info.units == nullptr ? "" : info.units).value_or(space_unit) / space_unit;
    affine[spatial.size()][spatial.size()] = spacing * unit;
    affine[spatial.size()][3] = origin * unit;
    spatial.push_back(axis);
  }
  if (nrrd.spaceDim == 0) return switch_world(affine);
  Affine in_space = identity_affine;
  for (std::size_t column = 0; column < 4; ++column) {
    const Point own = {affine[0][column], affine[1][column], affine[2][column]};
    set_column(in_space, column, to_world(nrrd, column < 3 ? own.data() : nrrd.spaceOrigin));
  }
  return in_space;
}

PackedArray describe_array(const NrrdFields& fields) {
  using Encoding = PackedArray::Encoding;
  using Kind = StoredNumber::Kind;
  const Nrrd& nrrd = *fields.nrrd;
  const NrrdIoState& io = *fields.io;
  const std::map<const NrrdEncoding*, Encoding> encodings = {{nrrdEncodingRaw, Encoding::Raw},
                                                             {nrrdEncodingGzip, Encoding::Deflate},
                                                             {nrrdEncodingAscii, Encoding::Decimal},
                                                             {nrrdEncodingHex, Encoding::Hexadecimal}};
  if (!encodings.contains(io.encoding)) fail("its encoding is {}, which cannot be read", io.encoding->name);
  if (nrrd.type == nrrdTypeBlock) fail("holds blocks of bytes, and not numbers");
  const Kind whole = nrrdTypeIsUnsigned[nrrd.type] != 0 ? Kind::Unsigned : Kind::Signed;
  PackedArray array = {.skipped_lines = io.lineSkip,
                       .skipped_bytes = io.byteSkip,
                       .encoding = encodings.at(io.encoding),
                       .number = {nrrdTypeIsIntegral[nrrd.type] != 0 ? whole : Kind::Float,
                                  static_cast<std::int64_t>(nrrdTypeSize[nrrd.type])},
                       .is_big_endian = io.endian == airEndianBig};
  bool has_directions = false;
  for (const NrrdAxisInfo& axis : std::span(nrrd.axis, nrrd.dim)) {
    array.sizes.push_back(static_cast<std::int64_t>(axis.size));
    has_directions |= !std::isnan(axis.spaceDirection[0]);
  }
  array.geometry = placed_geometry((has_directions ? place_by_directions : place_by_spacings)(nrrd, array.spatial));
  return array;
}

}  // namespace

NrrdHeader read_nrrd_header(const std::filesystem::path& path) {
  const NrrdText text = split_header(path);
  PackedArray array = describe_array(NrrdFields(text.fields));
  array.files = text.data_files.empty() ? std::vector{path} : text.data_files;
  array.start = text.data_files.empty() ? text.bytes : 0;
  return {array, find_segments(text.keys)};
}

void write_nrrd(const std::filesystem::path& path, const Volume& volume, const LabelNames& names) {
  const Tensor voxels = interleave(volume.data);
  const Affine affine = switch_world(volume.geometry.affine());
  const auto column = [&](int i) { return fmt::format("({},{},{})", affine[0][i], affine[1][i], affine[2][i]); };
  const bool has_channels = voxels.size(3) > 1;
  const DType dtype = voxels.dtype();
  const std::string beside = data::voxel_file(path).filename();

  std::string header = "NRRD0004\n";
  header += fmt::format("type: {}\n", dtype == DType::Float32   ? "float"
                                      : dtype == DType::Float64 ? "double"
                                                                : to_string(dtype));
  header += fmt::format("dimension: {}\nspace: left-posterior-superior\n", has_channels ? 4 : 3);
  header += fmt::format("sizes: {}{} {} {}\n", has_channels ? fmt::format("{} ", voxels.size(3)) : "", voxels.size(2),
                        voxels.size(1), voxels.size(0));
  header += fmt::format("space directions: {}{} {} {}\n", has_channels ? "none " : "", column(0), column(1), column(2));
  header += fmt::format("kinds: {}domain domain domain\n", has_channels ? "vector " : "");
  header += fmt::format("endian: little\nencoding: gzip\nspace origin: {}\n", column(3));
  header += segment_keys(names, {voxels.size(0), voxels.size(1), voxels.size(2)});
  header += beside.empty() ? "\n" : fmt::format("data file: {}\n", beside);
  write_packed(path, header, gzip_stream(bytes_of(voxels)), beside);
}

}  // namespace voxgrad::itk_bridge
