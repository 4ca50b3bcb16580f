// A header is lines of "Key = value", as MetaIO's documentation defines them. MetaIO itself is not used: it copies
// values into buffers of a fixed size, and takes a number that it cannot parse for 0.
#include "packed/metaimage.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "fail.hpp"
#include "folders/scan_files.hpp"
#include "packed/header_lines.hpp"
#include "stored/deflate.hpp"
#include "stored/header_text.hpp"
#include "stored_numbers.hpp"
#include "text/json.hpp"
#include "text/text.hpp"

namespace voxgrad::itk_bridge {
namespace {

using enum StoredNumber::Kind;

/// MET_LONG has four bytes on every platform.
const std::vector<std::pair<std::string, StoredNumber>> element_types = {
    {"MET_CHAR", {Signed, 1}},         {"MET_UCHAR", {Unsigned, 1}}, {"MET_SHORT", {Signed, 2}},
    {"MET_USHORT", {Unsigned, 2}},     {"MET_INT", {Signed, 4}},     {"MET_UINT", {Unsigned, 4}},
    {"MET_LONG", {Signed, 4}},         {"MET_ULONG", {Unsigned, 4}}, {"MET_LONG_LONG", {Signed, 8}},
    {"MET_ULONG_LONG", {Unsigned, 8}}, {"MET_FLOAT", {Float, 4}},    {"MET_DOUBLE", {Float, 8}}};

class MetaFields {
 public:
  /// Reads up to ElementDataFile, which is always the last.
  explicit MetaFields(HeaderLines& lines) {
    while (!values_.contains("elementdatafile")) {
      const std::optional<std::string> line = lines.next();
      if (!line) fail("is truncated, or is no MetaImage: its header has no ElementDataFile");
      const std::size_t mark = line->find_first_of("=:");
      if (mark == std::string::npos) continue;
      values_[data::lower_case(trimmed(line->substr(0, mark)))] = trimmed(line->substr(mark + 1));
    }
  }

  /// The value of the first of these keys that is there, or "".
  std::string text(const std::vector<std::string>& keys) const {
    for (const std::string& key : keys) {
      if (const auto found = values_.find(data::lower_case(key)); found != values_.end()) return found->second;
    }
    return {};
  }

  bool flag(const std::vector<std::string>& keys, bool otherwise) const {
    const std::string value = data::lower_case(text(keys));
    if (!value.empty() && value.find_first_of("t1f0") != 0) fail("expected True or False as its {}", keys[0]);
    return value.empty() ? otherwise : value.find_first_of("t1") == 0;
  }

  /// At least `count` numbers, or none.
  std::vector<double> numbers(const std::vector<std::string>& keys, std::size_t count) const {
    std::vector<double> values = parse_numbers(keys[0], text(keys));
    if (!values.empty() && values.size() < count) fail("expected {} numbers as its {}", count, keys[0]);
    return values;
  }

 private:
  std::map<std::string, std::string> values_;
};

StoredNumber element_type(const MetaFields& fields) {
  const std::string name = fields.text({"ElementType"});
  for (const auto& [known, number] : element_types) {
    if (name == known || name == known + "_ARRAY") return number;
  }
  fail("expected a type of number as its ElementType, but got {}", data::json_text(name));
}

/// As in ITK, AnatomicalOrientation and CenterOfRotation are only remarks, and the world is DICOM's.
Affine meta_affine(const MetaFields& fields, std::size_t axes) {
  const std::vector<double> spacing = fields.numbers({"ElementSpacing", "ElementSize"}, axes);
  const std::vector<double> origin =
      fields.numbers({"ElementOrigin", "Origin", "Offset", "Position", "ImagePosition"}, axes);
  const std::vector<double> directions =
      fields.numbers({"ElementDirection", "TransformMatrix", "Rotation", "Orientation"}, axes * axes);
  const double unit = millimetres_in(fields.text({"DistanceUnits"})).value_or(1);
  Affine affine = identity_affine;
  for (std::size_t axis = 0; axis < std::min<std::size_t>(axes, 3); ++axis) {
    for (std::size_t row = 0; row < std::min<std::size_t>(axes, 3); ++row) {
      if (!directions.empty()) affine[row][axis] = directions[axis * axes + row];
      affine[row][axis] *= unit * (spacing.empty() ? 1 : spacing[axis]);
    }
    affine[axis][3] = origin.empty() ? 0 : unit * origin[axis];
  }
  return switch_world(affine);
}

}  // namespace

PackedArray read_metaimage_header(const std::filesystem::path& path) {
  using Encoding = PackedArray::Encoding;
  HeaderLines lines(path);
  const MetaFields fields(lines);
  if (const std::string object = fields.text({"ObjectType"}); !object.empty() && data::lower_case(object) != "image") {
    fail("expected an Image as its ObjectType, but got {}", data::json_text(object));
  }
  const auto number = [&](const char* key, double otherwise) { return number_or(otherwise, key, fields.text({key})); };
  const auto count = [&](const char* key, int otherwise) { return count_or(otherwise, key, fields.text({key})); };
  PackedArray array = {.encoding = !fields.flag({"BinaryData"}, true)       ? Encoding::Decimal
                                   : fields.flag({"CompressedData"}, false) ? Encoding::Deflate
                                                                            : Encoding::Raw,
                       .number = element_type(fields),
                       .is_big_endian = fields.flag({"BinaryDataByteOrderMSB", "ElementByteOrderMSB"}, false),
                       .slope = number("ElementToIntensityFunctionSlope", 1),
                       .intercept = number("ElementToIntensityFunctionOffset", 0),
                       .sizes = {count("ElementNumberOfChannels", 1)}};

  const std::size_t axes = count("NDims", 0);
  const std::string sizes = fields.text({"DimSize"});
  for (const std::string_view size : split_words(sizes)) array.sizes.push_back(count_or(0, "DimSize", size));
  if (axes < 1 || axes > 4 || array.sizes.size() <= axes) {
    fail("expected 1 to 4 axes with a size for each, but its NDims is {} and its DimSize has {}", axes,
         array.sizes.size() - 1);
  }
  array.sizes.resize(1 + axes);
  for (std::size_t axis = 1; axis <= std::min<std::size_t>(axes, 3); ++axis) array.spatial.push_back(axis);
  array.geometry = placed_geometry(meta_affine(fields, axes));

  const std::string place = fields.text({"ElementDataFile"});
  const bool is_local = data::lower_case(place) == "local";
  array.files = is_local ? std::vector{path} : lines.data_files(place, array.sizes.back());
  array.skipped_bytes = number("HeaderSize", 0) == -1 ? -1 : 0;
  array.start = std::max(is_local ? lines.position() : 0, array.skipped_bytes < 0 ? 0 : count("HeaderSize", 0));
  return array;
}

void write_metaimage(const std::filesystem::path& path, const Volume& volume) {
  const Tensor voxels = interleave(volume.data);
  const std::string stream = zlib_stream(bytes_of(voxels));
  const Affine affine = switch_world(volume.geometry.affine());
  const std::array<double, 3> spacing = volume.geometry.voxel_size();
  std::array<double, 9> directions = {};
  for (int i = 0; i < 9; ++i) directions[i] = affine[i % 3][i / 3] / spacing[i / 3];
  const auto type =
      std::ranges::find(element_types, stored_number(voxels.dtype()), [](const auto& entry) { return entry.second; });
  const std::string beside = data::voxel_file(path).filename();

  std::string header = "ObjectType = Image\nNDims = 3\nBinaryData = True\nBinaryDataByteOrderMSB = False\n";
  header += fmt::format("CompressedData = True\nCompressedDataSize = {}\n", stream.size());
  header += fmt::format("TransformMatrix = {}\n", fmt::join(directions, " "));
  header += fmt::format("Offset = {} {} {}\n", affine[0][3], affine[1][3], affine[2][3]);
  header += fmt::format("ElementSpacing = {}\n", fmt::join(spacing, " "));
  header += fmt::format("DimSize = {} {} {}\n", voxels.size(2), voxels.size(1), voxels.size(0));
  if (voxels.size(3) > 1) header += fmt::format("ElementNumberOfChannels = {}\n", voxels.size(3));
  header += fmt::format("ElementType = {}\nElementDataFile = {}\n", type->first, beside.empty() ? "LOCAL" : beside);
  write_packed(path, header, stream, beside);
}

}  // namespace voxgrad::itk_bridge
