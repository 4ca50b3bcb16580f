// The tags are those of the DICOM standard, part 3: the Image Plane, Image Pixel and Multi-frame Functional Groups
// modules.
#include <gdcmPixmapReader.h>
#include <gdcmReader.h>
#include <gdcmSequenceOfItems.h>
#include <gdcmSplitMosaicFilter.h>
#include <algorithm>
#include <cmath>
#include <cstring>
#include <iterator>
#include <locale>
#include <sstream>

#include "damage.hpp"
#include "dicom/slices.hpp"
#include "fail.hpp"

namespace voxgrad::itk_bridge {
namespace {

using data::Point;
using gdcm::Tag;

const Tag image_type(0x0008, 0x0008);
const Tag sop_instance_uid(0x0008, 0x0018);
const Tag series_description(0x0008, 0x103e);
const Tag slice_thickness(0x0018, 0x0050);
const Tag spacing_between_slices(0x0018, 0x0088);
const Tag imager_pixel_spacing(0x0018, 0x1164);
const Tag series_instance_uid(0x0020, 0x000e);
const Tag series_number(0x0020, 0x0011);
const Tag instance_number(0x0020, 0x0013);
const Tag image_position(0x0020, 0x0032);
const Tag image_orientation(0x0020, 0x0037);
const Tag plane_position_sequence(0x0020, 0x9113);
const Tag plane_orientation_sequence(0x0020, 0x9116);
const Tag samples_per_pixel(0x0028, 0x0002);
const Tag number_of_frames(0x0028, 0x0008);
const Tag rows_tag(0x0028, 0x0010);
const Tag columns_tag(0x0028, 0x0011);
const Tag pixel_spacing(0x0028, 0x0030);
const Tag bits_stored(0x0028, 0x0101);
const Tag pixel_representation(0x0028, 0x0103);
const Tag rescale_intercept(0x0028, 0x1052);
const Tag rescale_slope(0x0028, 0x1053);
const Tag pixel_measures_sequence(0x0028, 0x9110);
const Tag pixel_value_transformation_sequence(0x0028, 0x9145);
const Tag detector_information_sequence(0x0054, 0x0022);
const Tag grid_frame_offsets(0x3004, 0x000c);
const Tag dose_grid_scaling(0x3004, 0x000e);
const Tag shared_groups_sequence(0x5200, 0x9229);
const Tag per_frame_groups_sequence(0x5200, 0x9230);
const Tag pixel_data(0x7fe0, 0x0010);

constexpr double max_frames = 1e6;

std::vector<gdcm::DataSet> items_of(const gdcm::DataSet& set, const Tag& sequence) {
  if (!set.FindDataElement(sequence)) return {};
  const gdcm::SmartPointer<gdcm::SequenceOfItems> items = set.GetDataElement(sequence).GetValueAsSQ();
  std::vector<gdcm::DataSet> sets;
  for (std::size_t i = 1; items && i <= items->GetNumberOfItems(); ++i)
    sets.push_back(items->GetItem(i).GetNestedDataSet());
  return sets;
}

/// The attributes of one frame. A multi-frame file keeps some in nested sequences, which come before the file's own.
class Attributes {
 public:
  explicit Attributes(const gdcm::DataSet& of_file) : of_file_(&of_file) {}

  /// Adds what a functional group says. It takes the place of what was added earlier.
  void add_group(const gdcm::DataSet& group) {
    for (const Tag& sequence : {plane_position_sequence, plane_orientation_sequence, pixel_measures_sequence,
                                pixel_value_transformation_sequence, detector_information_sequence}) {
      const std::vector<gdcm::DataSet> items = items_of(group, sequence);
      if (!items.empty()) nested_.insert(nested_.begin(), items[0]);
    }
  }

  /// Without the padding that makes its length even.
  std::string text(const Tag& tag) const {
    const std::string value = bytes(tag);
    return value.substr(0, value.find_last_not_of(std::string_view(" \0", 2)) + 1);
  }

  /// A list of decimal numbers, which is stored as text with backslashes between them.
  std::vector<double> numbers(const Tag& tag) const {
    std::string value = text(tag);
    std::ranges::replace(value, '\\', ' ');
    std::ranges::replace(value, ',', '.');  // some programs write the decimal comma of their locale
    std::istringstream in(value);
    in.imbue(std::locale::classic());
    return {std::istream_iterator<double>(in), {}};
  }

  /// The first of those numbers, unless it is missing or 0.
  double number(const Tag& tag, double otherwise) const {
    const std::vector<double> values = numbers(tag);
    return values.empty() || values[0] == 0 ? otherwise : values[0];
  }

  /// A binary number of 16 bits, or 0 if it is missing.
  std::int64_t count(const Tag& tag) const {
    std::uint16_t value = 0;
    if (const std::string stored = bytes(tag); stored.size() >= sizeof value)
      std::memcpy(&value, stored.data(), sizeof value);
    return value;
  }

 private:
  std::string bytes(const Tag& tag) const {
    for (std::size_t i = 0; i <= nested_.size(); ++i) {
      const gdcm::DataSet& set = i < nested_.size() ? nested_[i] : *of_file_;
      const gdcm::ByteValue* value = set.FindDataElement(tag) ? set.GetDataElement(tag).GetByteValue() : nullptr;
      if (value != nullptr && value->GetLength() > 0) return {value->GetPointer(), value->GetLength()};
    }
    return {};
  }

  const gdcm::DataSet* of_file_;
  std::vector<gdcm::DataSet> nested_;
};

void move(DicomSlice& slice, const Point& direction, double distance) {
  for (int axis = 0; slice.position && axis < 3; ++axis) (*slice.position)[axis] += distance * direction[axis];
}

DicomSlice describe_frame(const Attributes& frame) {
  DicomSlice slice = {
      .series = frame.text(series_instance_uid),
      .description = fmt::format("series {} \"{}\"", frame.text(series_number), frame.text(series_description)),
      .instance = frame.text(sop_instance_uid),
      .instance_number = frame.number(instance_number, 0),
      .is_localizer = frame.text(image_type).find("LOCALIZER") != std::string::npos,
      .rows = frame.count(rows_tag),
      .columns = frame.count(columns_tag),
      .samples = std::max<std::int64_t>(frame.count(samples_per_pixel), 1),
      .slope = frame.number(rescale_slope, frame.number(dose_grid_scaling, 1)),
      .intercept = frame.number(rescale_intercept, 0),
      .thickness = frame.number(spacing_between_slices, frame.number(slice_thickness, 1))};
  if (const std::vector<double> p = frame.numbers(image_position); p.size() == 3) slice.position = {p[0], p[1], p[2]};

  std::vector<double> cosines = frame.numbers(image_orientation);
  if (cosines.size() != 6) cosines = {1, 0, 0, 0, 1, 0};
  // The spacing between rows comes first, and that is the step along a column.
  std::vector<double> spacing = frame.numbers(pixel_spacing);
  if (spacing.empty()) spacing = frame.numbers(imager_pixel_spacing);
  if (spacing.empty() || spacing.front() <= 0 || spacing.back() <= 0) spacing = {1};
  for (int axis = 0; axis < 3; ++axis) {
    slice.along_row[axis] = cosines[axis] * spacing.back();
    slice.along_column[axis] = cosines[3 + axis] * spacing.front();
  }
  return slice;
}

/// A mosaic's position is that of a picture of its whole size, centred on its first slice.
std::vector<DicomSlice> split_mosaic(const DicomSlice& mosaic, const gdcm::File& file) {
  const std::int64_t count = gdcm::SplitMosaicFilter::GetNumberOfImagesInMosaic(file);
  const auto side = static_cast<std::int64_t>(std::ceil(std::sqrt(count)));
  gdcm::SplitMosaicFilter siemens;
  siemens.SetFile(file);
  Point normal = {};
  bool is_inverted = false;
  if (count < 1 || side > std::min(mosaic.rows, mosaic.columns) ||
      !siemens.ComputeMOSAICSliceNormal(normal.data(), is_inverted)) {
    fail("is a Siemens mosaic that has lost the private header which says how its slices lie");
  }
  DicomSlice slice = mosaic;
  slice.rows /= side;
  slice.columns /= side;
  move(slice, slice.along_row, (mosaic.columns - slice.columns) / 2.0);
  move(slice, slice.along_column, (mosaic.rows - slice.rows) / 2.0);
  std::vector<DicomSlice> slices;
  for (std::int64_t tile = 0; tile < count; ++tile) {
    slice.top = tile / side * slice.rows;
    slice.left = tile % side * slice.columns;
    slices.push_back(slice);
    move(slice, normal, std::abs(slice.thickness));
  }
  return slices;
}

/// Of each number only the low `bits` count. The rest become 0, or copies of its sign. GDCM leaves out the sign when a
/// JPEG 2000 stream calls the values unsigned, as some scanners' do.
template <class T>
void fill_unused_bits_of(std::vector<char>& bytes, std::int64_t bits) {
  const std::int64_t unused = 8 * std::int64_t{sizeof(T)} - bits;
  for (std::size_t i = 0; i + sizeof(T) <= bytes.size(); i += sizeof(T)) {
    T value = 0;
    std::memcpy(&value, &bytes[i], sizeof(T));
    value = static_cast<T>(value << unused) >> unused;
    std::memcpy(&bytes[i], &value, sizeof(T));
  }
}

void fill_unused_bits(std::vector<char>& bytes, StoredNumber number, std::int64_t bits) {
  if (number.kind == StoredNumber::Kind::Float || bits < 1 || bits >= 8 * number.bytes) return;
  const bool is_signed = number.kind == StoredNumber::Kind::Signed;
  if (number.bytes == 1)
    (is_signed ? fill_unused_bits_of<std::int8_t> : fill_unused_bits_of<std::uint8_t>)(bytes, bits);
  if (number.bytes == 2 && is_signed) fill_unused_bits_of<std::int16_t>(bytes, bits);
  if (number.bytes == 4)
    (is_signed ? fill_unused_bits_of<std::int32_t> : fill_unused_bits_of<std::uint32_t>)(bytes, bits);
}

StoredNumber number_of(const gdcm::PixelFormat& format) {
  const std::int64_t bits = format.GetBitsAllocated();
  const gdcm::PixelFormat::ScalarType type = format.GetScalarType();
  const bool is_float = type == gdcm::PixelFormat::FLOAT32 || type == gdcm::PixelFormat::FLOAT64;
  if (!is_float && bits != 8 && bits != 16 && bits != 32)
    fail("has pixels of {} bits, but only 8, 16 or 32 can be read", bits);
  using Kind = StoredNumber::Kind;
  return {is_float ? Kind::Float : format.GetPixelRepresentation() == 1 ? Kind::Signed : Kind::Unsigned, bits / 8};
}

}  // namespace

Point DicomSlice::normal() const {
  const Point& a = along_row;
  const Point& b = along_column;
  const Point cross = {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
  const double length = std::hypot(cross[0], cross[1], cross[2]);
  if (!std::isnormal(length)) fail("the rows and the columns of its slices have no directions of their own");
  return {cross[0] / length, cross[1] / length, cross[2] / length};
}

std::vector<DicomSlice> read_slices(const std::filesystem::path& file) {
  if (!has_whole_dicom_pixels(file)) return {};
  gdcm::Reader reader;
  reader.SetFileName(file.c_str());
  if (!reader.ReadUpToTag(pixel_data, {pixel_data})) fail("cannot be parsed as DICOM; it is damaged or truncated");
  const gdcm::DataSet& set = reader.GetFile().GetDataSet();
  Attributes shared(set);
  if (shared.count(rows_tag) * shared.count(columns_tag) == 0) return {};
  shared.add_group(set);
  for (const gdcm::DataSet& group : items_of(set, shared_groups_sequence)) shared.add_group(group);
  const std::vector<gdcm::DataSet> groups = items_of(set, per_frame_groups_sequence);
  const std::vector<double> offsets = shared.numbers(grid_frame_offsets);
  const double frames = shared.number(number_of_frames, 1);
  if (frames < 1 || frames > max_frames) fail("expected 1 to {} frames, but it claims {}", max_frames, frames);

  std::vector<DicomSlice> slices;
  for (std::int64_t i = 0; i < frames; ++i) {
    Attributes frame = shared;
    if (i < std::ssize(groups)) frame.add_group(groups[i]);
    DicomSlice& slice = slices.emplace_back(describe_frame(frame));
    slice.file = file;
    slice.frame = i;
    // Older multi-frame files, such as dose grids and SPECT, give only the first frame's position.
    if (groups.empty())
      move(slice, slice.normal(), i < std::ssize(offsets) ? offsets[i] - offsets[0] : i * slice.thickness);
  }
  const bool is_mosaic = shared.text(image_type).find("MOSAIC") != std::string::npos;
  return is_mosaic ? split_mosaic(slices[0], reader.GetFile()) : slices;
}

DicomPixels::DicomPixels(const std::filesystem::path& file) {
  gdcm::PixmapReader reader;
  reader.SetFileName(file.c_str());
  if (!reader.Read()) fail("its pixels cannot be read; it is damaged or truncated");
  gdcm::Pixmap& image = reader.GetPixmap();
  using Colours = gdcm::PhotometricInterpretation;
  const Colours colours = image.GetPhotometricInterpretation();
  // JPEG 2000's two colour transforms are undone by its decoder.
  const std::array known = {Colours::MONOCHROME1, Colours::MONOCHROME2, Colours::RGB, Colours::YBR_RCT,
                            Colours::YBR_ICT};
  if (std::ranges::find(known, colours.GetType()) == known.end()) {
    fail("its pixels are {}, but only grey and RGB can be read", colours.GetString());
  }
  number_ = number_of(image.GetPixelFormat());
  columns_ = image.GetDimension(0);
  rows_ = image.GetDimension(1);
  // GDCM clears the unused bits of 16-bit numbers, but ends the program if wider or narrower ones have any.
  if (number_.bytes != 2) image.GetPixelFormat().SetBitsStored(image.GetPixelFormat().GetBitsAllocated());
  bytes_.resize(image.GetBufferLength());
  if (!image.GetBuffer(bytes_.data())) fail("its pixels cannot be decoded; it is damaged, or of a rare compression");
  const Attributes stated(reader.GetFile().GetDataSet());
  if (stated.count(pixel_representation) == 1 && number_.kind == StoredNumber::Kind::Unsigned) {
    number_.kind = StoredNumber::Kind::Signed;
  }
  fill_unused_bits(bytes_, number_, stated.count(bits_stored));
  is_planar_ = image.GetPlanarConfiguration() == 1;
}

void DicomPixels::convert(const DicomSlice& slice, std::int64_t sample, const Tensor& target) const {
  const std::int64_t frame_size = rows_ * columns_ * slice.samples;
  if ((slice.frame + 1) * frame_size * number_.bytes > std::ssize(bytes_) || slice.top + slice.rows > rows_ ||
      slice.left + slice.columns > columns_) {
    fail("has fewer pixels than its header says");
  }
  const std::int64_t step = is_planar_ ? 1 : slice.samples;
  convert_slice({.bytes = bytes_.data(),
                 .number = number_,
                 .first = slice.frame * frame_size + sample * (is_planar_ ? rows_ * columns_ : 1) +
                          (slice.top * columns_ + slice.left) * step,
                 .row_step = columns_ * step,
                 .column_step = step,
                 .slope = slice.slope,
                 .intercept = slice.intercept},
                target);
}

}  // namespace voxgrad::itk_bridge
