#include "dicom/pixels.hpp"

#include <algorithm>
#include <cstring>

#include "dicom/attributes.hpp"
#include "fail.hpp"
#include "text/text.hpp"

namespace voxgrad::itk_bridge {
namespace {

using Kind = StoredNumber::Kind;

bool has_floats(const Attributes& file) { return file.find(DCM_PixelData) == nullptr; }

/// The pixels of a file that is not compressed, or no longer.
DecodedFrames read_native(const Attributes& file) {
  DcmElement* element = file.find(DCM_PixelData);
  for (const DcmTagKey& tag : {DCM_FloatPixelData, DCM_DoubleFloatPixelData})
    element = element ? element : file.find(tag);
  if (element == nullptr) fail("has no pixels");
  DecodedFrames frames = {.bytes = std::vector<char>(element->getLength()),
                          .number_bytes = file.count(DCM_BitsAllocated, 0) / 8,
                          .is_planar = file.count(DCM_PlanarConfiguration, 0) == 1};
  const OFCondition result = element->getPartialValue(frames.bytes.data(), 0, frames.bytes.size());
  if (result.bad()) fail("its pixels cannot be read: {}", result.text());
  // Padding is allowed, but more pixels mean that a size is wrong, or that the number of frames has been lost.
  const double row = 1.0 * file.count(DCM_Columns, 0) * file.count(DCM_SamplesPerPixel, 1) * frames.number_bytes;
  const double stated = row * file.count(DCM_Rows, 0) * std::max<std::int64_t>(file.count(DCM_NumberOfFrames, 1), 1);
  if (std::ssize(frames.bytes) > stated + row + 1) {
    fail("is damaged: it has {} bytes of pixels, but its rows, columns and frames make {}", frames.bytes.size(),
         stated);
  }
  return frames;
}

/// DCMTK swaps big-endian pixels as words of 16 bits, which leaves the words of a wider number in reverse.
void reverse_words(DecodedFrames& frames) {
  for (std::size_t i = 0; i + frames.number_bytes <= frames.bytes.size(); i += frames.number_bytes) {
    char* const number = &frames.bytes[i];
    std::reverse(number, number + frames.number_bytes);
    for (std::int64_t word = 0; word < frames.number_bytes; word += 2) std::swap(number[word], number[word + 1]);
  }
}

/// Keeps the `bits` bits of each number that end at `high_bit`, and extends their sign if `T` has one.
template <class T>
void keep_bits_of(std::span<char> bytes, std::int64_t bits, std::int64_t high_bit) {
  constexpr std::int64_t all = 8 * sizeof(T);
  for (std::size_t i = 0; i + sizeof(T) <= bytes.size(); i += sizeof(T)) {
    T value = 0;
    std::memcpy(&value, &bytes[i], sizeof(T));
    value = static_cast<T>(value << (all - 1 - high_bit)) >> (all - bits);
    std::memcpy(&bytes[i], &value, sizeof(T));
  }
}

void keep_bits(std::span<char> bytes, StoredNumber number, std::int64_t bits, std::int64_t high_bit) {
  const bool is_signed = number.kind == Kind::Signed;
  const auto keep = number.bytes == 1   ? (is_signed ? keep_bits_of<std::int8_t> : keep_bits_of<std::uint8_t>)
                    : number.bytes == 2 ? (is_signed ? keep_bits_of<std::int16_t> : keep_bits_of<std::uint16_t>)
                    : number.bytes == 4 ? (is_signed ? keep_bits_of<std::int32_t> : keep_bits_of<std::uint32_t>)
                                        : (is_signed ? keep_bits_of<std::int64_t> : keep_bits_of<std::uint64_t>);
  if (bits < 8 * number.bytes) keep(bytes, bits, high_bit);
}

/// Replaces each number by its entry in a Modality LUT, of 16 bits. Numbers beyond its ends get the first or the last.
std::vector<char> look_up(std::span<const char> bytes, StoredNumber number, const Attributes& table) {
  const std::vector<double> descriptor = table.numbers(DCM_LUTDescriptor);  // its entries, its first input, its bits
  DcmElement* const data = table.find(DCM_LUTData);
  std::vector<std::uint16_t> entries(data == nullptr ? 0 : data->getLength() / 2);
  const auto as_word = [](double value) { return static_cast<std::uint16_t>(static_cast<std::int32_t>(value)); };
  if (number.bytes > 2 || descriptor.size() != 3 || entries.empty() ||
      std::abs(descriptor[0]) + std::abs(descriptor[1]) > 1 << 17 ||
      as_word(descriptor[0]) != as_word(entries.size()) ||
      data->getPartialValue(entries.data(), 0, 2 * entries.size()).bad()) {
    fail("has a Modality LUT that does not hold one 16-bit word for each of its entries");
  }
  const auto widen = [&](std::uint16_t stored, std::int64_t size) -> std::int64_t {
    if (number.kind != Kind::Signed) return stored;
    return size == 1 ? static_cast<std::int8_t>(stored) : static_cast<std::int16_t>(stored);
  };
  const std::int64_t first = widen(as_word(descriptor[1]), 2);
  std::vector<char> mapped(bytes.size() / number.bytes * 2);
  for (std::size_t i = 0; i < mapped.size() / 2; ++i) {
    std::uint16_t stored = 0;
    std::memcpy(&stored, &bytes[i * number.bytes], number.bytes);
    const std::int64_t entry =
        std::clamp<std::int64_t>(widen(stored, number.bytes) - first, 0, std::ssize(entries) - 1);
    std::memcpy(&mapped[2 * i], &entries[entry], 2);
  }
  return mapped;
}

}  // namespace

void check_pixel_type(const Attributes& file) {
  const std::string colours = file.text(DCM_PhotometricInterpretation);
  // JPEG 2000's two colour transforms are undone by its decoder.
  const bool is_colour = colours == "RGB" || colours == "YBR_RCT" || colours == "YBR_ICT";
  if (!is_colour && !colours.empty() && !colours.starts_with("MONOCHROME")) {
    fail("its pixels are {}, but only grey and RGB can be read", data::printable(colours));
  }
  if (const std::int64_t samples = file.count(DCM_SamplesPerPixel, 1); samples != (is_colour ? 3 : 1)) {
    fail("is damaged: its pixels are {}, but have {} samples", is_colour ? "in colour" : "grey", samples);
  }
  const std::int64_t bits = file.count(DCM_BitsAllocated, 0);
  if (bits == 0) fail("has pixels, but no BitsAllocated to say what they are");
  if (bits != 32 && bits != 64 && (has_floats(file) || (bits != 8 && bits != 16))) {
    fail("has pixels of {} bit{}, but only 8, 16, 32 or 64 can be read", bits, bits == 1 ? "" : "s");
  }
}

DicomPixels::DicomPixels(const DicomSlice& slice) {
  const std::unique_ptr<DcmDataset> owned(slice.parsed->getAndRemoveDataset());
  DcmDataset& set = *owned;
  const Attributes file(set);
  check_pixel_type(file);
  rows_ = file.count(DCM_Rows, 0);
  columns_ = file.count(DCM_Columns, 0);
  const DcmXfer syntax(set.getOriginalXfer());
  const bool is_jpeg = syntax.isEncapsulated() && syntax.getXfer() != EXS_RLELossless;
  if (is_jpeg && !std::string_view(syntax.getXferName()).starts_with("JPEG")) {
    fail("is compressed as {}, which is not supported", syntax.getXferName());
  }
  if (syntax.getXfer() == EXS_RLELossless && set.chooseRepresentation(EXS_LittleEndianExplicit, nullptr).bad()) {
    fail("is damaged: its run-length coded pixels cannot be decoded");
  }
  frames_ = is_jpeg ? decode_jpeg(slice.file) : read_native(file);
  number_ = {has_floats(file)                              ? Kind::Float
             : file.count(DCM_PixelRepresentation, 0) == 1 ? Kind::Signed
                                                           : Kind::Unsigned,
             frames_.number_bytes};
  if (has_floats(file)) return;
  if (syntax.getByteOrder() == EBO_BigEndian && number_.bytes > 2) reverse_words(frames_);

  // A JPEG stream holds only the stored bits, so they come out as the lowest.
  const std::int64_t allocated = file.count(DCM_BitsAllocated, 0);
  const std::int64_t bits = file.count(DCM_BitsStored, allocated);
  const std::int64_t high_bit = file.count(DCM_HighBit, bits - 1);
  if (bits < 1 || high_bit < bits - 1 || high_bit >= allocated || (is_jpeg && high_bit >= bits) || number_.bytes < 1) {
    fail("has {} stored bits that end at bit {}, which its {}pixels of {} bits cannot hold", bits, high_bit,
         is_jpeg ? "compressed " : "", allocated);
  }
  keep_bits(frames_.bytes, number_, bits, high_bit);
  if (const std::vector<DcmItem*> tables = file.items(DCM_ModalityLUTSequence); !tables.empty()) {
    frames_.bytes = look_up(frames_.bytes, number_, Attributes(*tables[0]));
    number_ = {Kind::Unsigned, 2};
  }
}

StoredPlane DicomPixels::plane(const DicomSlice& slice, std::int64_t sample) const {
  const std::int64_t step = frames_.is_planar ? 1 : slice.samples;
  return {.number = number_,
          .rows = slice.rows,
          .columns = slice.columns,
          .first = slice.frame * rows_ * columns_ * slice.samples +
                   sample * (frames_.is_planar ? rows_ * columns_ : 1) + (slice.top * columns_ + slice.left) * step,
          .row_step = columns_ * step,
          .column_step = step,
          .slope = slice.slope,
          .intercept = slice.intercept};
}

}  // namespace voxgrad::itk_bridge
