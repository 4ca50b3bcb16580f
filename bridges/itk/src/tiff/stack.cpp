#include <algorithm>

#include "fail.hpp"
#include "stored_values.hpp"
#include "tiff/stack.hpp"

namespace voxgrad::itk_bridge {
namespace {

/// A tag of the current page, or its default. `T` must be the type that libtiff gives for it.
template <class T>
T field(TIFF* tiff, std::uint32_t tag) {
  T value = {};
  TIFFGetFieldDefaulted(tiff, tag, &value);
  return value;
}

Shape page_shape(TIFF* tiff) {
  return {field<std::uint16_t>(tiff, TIFFTAG_SAMPLESPERPIXEL), field<std::uint32_t>(tiff, TIFFTAG_IMAGELENGTH),
          field<std::uint32_t>(tiff, TIFFTAG_IMAGEWIDTH)};
}

StoredNumber page_number(TIFF* tiff) {
  const int bits = field<std::uint16_t>(tiff, TIFFTAG_BITSPERSAMPLE);
  const int format = field<std::uint16_t>(tiff, TIFFTAG_SAMPLEFORMAT);
  const bool is_wide = bits == 32 || bits == 64;
  if (format == SAMPLEFORMAT_IEEEFP && is_wide) return {StoredNumber::Kind::Float, bits / 8};
  if ((format == SAMPLEFORMAT_UINT || format == SAMPLEFORMAT_INT) &&
      (is_wide || bits == 1 || bits == 8 || bits == 16)) {
    return {format == SAMPLEFORMAT_INT ? StoredNumber::Kind::Signed : StoredNumber::Kind::Unsigned,
            std::max(bits / 8, 1)};
  }
  fail(
      "expected integers of 1, 8, 16, 32 or 64 bits, or float32 or float64, but its pixels have {} bits in sample "
      "format {}",
      bits, format);
}

/// A byte for each bit. The first pixel is in a byte's highest bit.
std::vector<char> unpack_bits(const std::vector<char>& packed) {
  std::vector<char> bits(8 * packed.size());
  for (std::size_t i = 0; i < bits.size(); ++i) bits[i] = packed[i / 8] >> (7 - i % 8) & 1;
  return bits;
}

/// Fills `target`, (samples, H, W), from the current page. A page is stored in blocks, which are tiles or strips of
/// whole rows. Its samples are interleaved, or else each has blocks of its own.
void read_page(TIFF* tiff, const Tensor& target) {
  if (field<std::uint16_t>(tiff, TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_YCBCR &&
      TIFFSetField(tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB) != 1) {
    fail("its colours are YCbCr, which is read only under JPEG compression");
  }
  const StoredNumber number = page_number(tiff);
  const bool is_packed = field<std::uint16_t>(tiff, TIFFTAG_BITSPERSAMPLE) == 1;
  const bool is_tiled = TIFFIsTiled(tiff) != 0;
  const bool is_planar = field<std::uint16_t>(tiff, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
  const std::int64_t height = field<std::uint32_t>(tiff, is_tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP);
  const std::int64_t width = is_tiled ? field<std::uint32_t>(tiff, TIFFTAG_TILEWIDTH) : target.size(2);
  const std::int64_t row_bytes = is_tiled ? TIFFTileRowSize(tiff) : TIFFScanlineSize(tiff);
  std::vector<char> block(is_tiled ? TIFFTileSize(tiff) : TIFFStripSize(tiff));
  if (height < 1 || width < 1 || block.empty()) fail("is damaged: its tiles or strips have no size");

  for (std::int64_t sample = 0; sample < target.size(0); ++sample) {
    const std::uint16_t plane = is_planar ? sample : 0;
    for (std::int64_t top = 0; top < target.size(1); top += height) {
      for (std::int64_t left = 0; left < target.size(2); left += width) {
        const Tensor part = target.select(0, sample).slice(0, top, top + height).slice(1, left, left + width);
        const std::int64_t got = is_tiled
                                     ? TIFFReadTile(tiff, block.data(), left, top, 0, plane)
                                     : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, top, plane), block.data(), -1);
        if (got < part.size(0) * row_bytes) fail("is truncated or damaged: its pixels cannot be decoded");
        const std::vector<char> unpacked = is_packed ? unpack_bits(block) : std::vector<char>();
        convert_slice({.bytes = is_packed ? unpacked.data() : block.data(),
                       .number = number,
                       .first = is_planar ? 0 : sample,
                       .row_step = is_packed ? 8 * row_bytes : row_bytes / number.bytes,
                       .column_step = is_planar ? 1 : target.size(0)},
                      part);
      }
    }
  }
}

}  // namespace

TiffStack::TiffStack(const std::filesystem::path& path) : tiff_(TIFFOpen(path.c_str(), "r"), TIFFClose) {
  TIFF* const tiff = tiff_.get();
  if (tiff == nullptr) fail("cannot be opened as TIFF");
  const Shape shape = page_shape(tiff);
  const char* text = field<const char*>(tiff, TIFFTAG_IMAGEDESCRIPTION);
  const std::string description = text == nullptr ? "" : text;
  const std::array resolution = {field<float>(tiff, TIFFTAG_XRESOLUTION), field<float>(tiff, TIFFTAG_YRESOLUTION)};
  TiffLayout plain;
  const int unit = field<std::uint16_t>(tiff, TIFFTAG_RESOLUTIONUNIT);
  for (const int axis : {0, 1}) {
    if (unit != RESUNIT_NONE && resolution[axis] > 0)
      plain.voxel_size[axis] = (unit == RESUNIT_INCH ? 25.4 : 10) / resolution[axis];
  }

  while (true) {
    if ((field<std::uint32_t>(tiff, TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) == 0 || page_offsets_.empty()) {
      if (page_shape(tiff) != shape) fail("its pages differ in size, so they are no stack");
      page_offsets_.push_back(TIFFCurrentDirOffset(tiff));
    }
    if (TIFFLastDirectory(tiff) != 0) break;
    if (TIFFReadDirectory(tiff) != 1) fail("is truncated or damaged after page {}", page_offsets_.size());
  }
  plain.pages.slices = std::ssize(page_offsets_);
  const TiffLayout layout = read_tiff_layout(description, plain, resolution);
  samples_ = shape[0];
  pages_ = layout.pages;
  header_ = {{samples_ * pages_.colours * pages_.times, pages_.slices, shape[1], shape[2]},
             {.spacing = layout.voxel_size}};
}

Tensor TiffStack::read(DType dtype) const {
  Tensor volume = allocate_volume(header_.shape, dtype);
  for (std::int64_t c = 0; c < pages_.colours * pages_.times; ++c) {
    for (std::int64_t z = 0; z < pages_.slices; ++z) {
      const std::int64_t page =
          z * pages_.slice_step + c % pages_.colours * pages_.colour_step + c / pages_.colours * pages_.time_step;
      if (TIFFSetSubDirectory(tiff_.get(), page_offsets_[page]) != 1) fail("is damaged at page {}", page + 1);
      read_page(tiff_.get(), volume.slice(0, c * samples_, (c + 1) * samples_).select(1, z));
    }
  }
  return volume;
}

}  // namespace voxgrad::itk_bridge
