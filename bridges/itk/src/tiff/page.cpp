#include "tiff/page.hpp"

#include <algorithm>
#include <cstdlib>

#include "fail.hpp"
#include "stored/deflate.hpp"

namespace voxgrad::itk_bridge {
namespace {

using std::uint16_t;
using std::uint32_t;

constexpr std::int64_t max_block_bytes = std::int64_t{1} << 30;

StoredNumber page_number(const TiffFile& file) {
  using Kind = StoredNumber::Kind;
  const int bits = file.field<uint16_t>(TIFFTAG_BITSPERSAMPLE);
  const int format = file.field<uint16_t>(TIFFTAG_SAMPLEFORMAT);
  const bool is_wide = bits == 32 || bits == 64;
  if (format == SAMPLEFORMAT_IEEEFP && is_wide) return {Kind::Float, bits / 8};
  if ((format == SAMPLEFORMAT_UINT || format == SAMPLEFORMAT_INT) &&
      (is_wide || bits == 1 || bits == 8 || bits == 16)) {
    return {format == SAMPLEFORMAT_INT ? Kind::Signed : Kind::Unsigned, std::max(bits / 8, 1)};
  }
  fail(
      "expected integers of 1, 8, 16, 32 or 64 bits, or float32 or float64, but its pixels have {} bits in sample "
      "format {}",
      bits, format);
}

void check_page_can_be_read(const TiffFile& file) {
  const uint16_t compression = file.field<uint16_t>(TIFFTAG_COMPRESSION);
  if (TIFFIsCODECConfigured(compression) == 0) fail("has the compression {}, which libtiff cannot read", compression);
  if (file.field<uint32_t>(TIFFTAG_IMAGEDEPTH) > 1) fail("has several slices in a page, by the tag ImageDepth");
  if (file.field<uint16_t>(TIFFTAG_ORIENTATION) > ORIENTATION_BOTLEFT)
    fail("has rows that its Orientation turns into columns");
  if (file.field<uint16_t>(TIFFTAG_PHOTOMETRIC) != PHOTOMETRIC_YCBCR) return;
  if (compression != COMPRESSION_JPEG) fail("its colours are YCbCr, which is read only under JPEG compression");
  TIFFSetField(file.get(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
}

/// A byte for each bit. The first pixel is in a byte's highest bit.
std::vector<char> unpack_bits(std::span<const char> packed) {
  std::vector<char> bits(8 * packed.size());
  for (std::size_t i = 0; i < bits.size(); ++i) bits[i] = packed[i / 8] >> (7 - i % 8) & 1;
  return bits;
}

/// The blocks that the current page is stored in, which are tiles or strips of whole rows.
class Blocks {
 public:
  explicit Blocks(TiffFile& file)
      : file_(file),
        is_tiled_(TIFFIsTiled(file.get()) != 0),
        size_(is_tiled_ ? TIFFTileSize(file.get()) : TIFFStripSize(file.get())) {
    if (size_ < 1 || size_ > max_block_bytes) fail("expected tiles or strips of 1 to {} bytes", max_block_bytes);
    bytes_.reset(static_cast<char*>(std::calloc(size_, 1)));  // unlike a vector, it takes memory only once it is used
    if (!bytes_) throw std::bad_alloc();
  }

  std::int64_t height() const { return file_.field<uint32_t>(is_tiled_ ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP); }
  std::int64_t width() const { return file_.field<uint32_t>(is_tiled_ ? TIFFTAG_TILEWIDTH : TIFFTAG_IMAGEWIDTH); }
  std::int64_t row_bytes() const { return is_tiled_ ? TIFFTileRowSize(file_.get()) : TIFFScanlineSize(file_.get()); }

  std::span<const char> decode(uint32_t top, uint32_t left, uint16_t plane) {
    TIFF* const tiff = file_.get();
    const uint32_t block = is_tiled_ ? TIFFComputeTile(tiff, left, top, 0, plane) : TIFFComputeStrip(tiff, top, plane);
    const uint16_t compression = file_.field<uint16_t>(TIFFTAG_COMPRESSION);
    const bool is_deflated = compression == COMPRESSION_ADOBE_DEFLATE || compression == COMPRESSION_DEFLATE;
    const auto read_block = is_tiled_ ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
    const std::int64_t got = is_deflated ? read_deflated(block) : read_block(tiff, block, bytes_.get(), size_);
    file_.check(got > 0 && !file_.has_complained(), "is damaged: its pixels cannot be decoded");
    return {bytes_.get(), static_cast<std::size_t>(got)};
  }

 private:
  /// libtiff may stop short of a stream's checksum, so the stream is decompressed here. If there is a predictor to undo
  /// or bytes to swap, libtiff then gets the result, wrapped as a stream that is not compressed.
  std::int64_t read_deflated(uint32_t block) {
    TIFF* const tiff = file_.get();
    std::string stream(std::min<std::uint64_t>(TIFFGetStrileByteCount(tiff, block), 2 * size_ + 1024), '\0');
    const auto read_raw = is_tiled_ ? TIFFReadRawTile : TIFFReadRawStrip;
    file_.check(read_raw(tiff, block, stream.data(), std::ssize(stream)) > 0, "is damaged: its pixels cannot be read");
    const std::int64_t got = inflate_into({bytes_.get(), static_cast<std::size_t>(size_)}, stream);
    if (file_.field<uint16_t>(TIFFTAG_PREDICTOR) == PREDICTOR_NONE && TIFFIsByteSwapped(tiff) == 0) return got;
    stream = zlib_stream({bytes_.get(), static_cast<std::size_t>(got)}, /*level=*/0);
    return TIFFReadFromUserBuffer(tiff, block, stream.data(), std::ssize(stream), bytes_.get(), got) == 1 ? got : 0;
  }

  TiffFile& file_;
  bool is_tiled_;
  std::int64_t size_;
  std::unique_ptr<char, decltype(&std::free)> bytes_ = {nullptr, std::free};
};

}  // namespace

// The samples of a pixel are interleaved, or else each has blocks of its own.
void read_page(TiffFile& file, const TiffPages& pages, const TiffLayout& layout, const PlaneTarget& target,
               VolumeBuilder& volume) {
  check_page_can_be_read(file);
  const StoredNumber number = page_number(file);
  const bool is_packed = file.field<uint16_t>(TIFFTAG_BITSPERSAMPLE) == 1;
  const std::int64_t interleaved =
      file.field<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE ? 1 : pages.samples;
  const int orientation = file.field<uint16_t>(TIFFTAG_ORIENTATION);
  const bool runs_up = orientation == ORIENTATION_BOTLEFT || orientation == ORIENTATION_BOTRIGHT;
  const bool runs_left = orientation == ORIENTATION_TOPRIGHT || orientation == ORIENTATION_BOTRIGHT;
  Blocks blocks(file);
  const std::int64_t row_step = is_packed ? 8 * blocks.row_bytes() : blocks.row_bytes() / number.bytes;

  const auto read_block = [&](std::int64_t plane, std::int64_t top, std::int64_t left) {
    const std::span<const char> decoded = blocks.decode(top, left, plane);
    const std::vector<char> unpacked = is_packed ? unpack_bits(decoded) : std::vector<char>();
    const std::int64_t rows = std::min(blocks.height(), pages.rows - top);
    const std::int64_t columns = std::min(blocks.width(), pages.columns - left);
    for (std::int64_t sample = 0; sample < interleaved; ++sample) {
      volume.add(
          is_packed ? unpacked : decoded,
          {.number = number,
           .rows = rows,
           .columns = columns,
           .first = sample + (runs_up ? (rows - 1) * row_step : 0) + (runs_left ? (columns - 1) * interleaved : 0),
           .row_step = runs_up ? -row_step : row_step,
           .column_step = runs_left ? -interleaved : interleaved,
           .slope = layout.slope,
           .intercept = layout.intercept},
          {.channel = target.channel + plane + sample,
           .slice = target.slice,
           .top = runs_up ? pages.rows - top - rows : top,
           .left = runs_left ? pages.columns - left - columns : left});
    }
  };
  for (std::int64_t plane = 0; plane < pages.samples; plane += interleaved) {
    for (std::int64_t top = 0; top < pages.rows; top += blocks.height()) {
      for (std::int64_t left = 0; left < pages.columns; left += blocks.width()) read_block(plane, top, left);
    }
  }
}

}  // namespace voxgrad::itk_bridge
