#include "tiff/write.hpp"

#include <sstream>

#include "atomic_file.hpp"
#include "fail.hpp"
#include "stored/deflate.hpp"
#include "stored/volume_builder.hpp"
#include "stored_numbers.hpp"
#include "tiff/tiff_file.hpp"

namespace voxgrad::itk_bridge {
namespace {

/// ImageJ and ITK read no number that is wider than 16 bits, except for float32.
Tensor in_common_type(const Tensor& voxels) {
  if (voxels.dtype() == DType::Float64) return voxels.to(DType::Float32);
  if (voxels.dtype() != DType::Int32) return voxels;
  for (const DType narrow : {DType::UInt16, DType::Float32}) {
    if (voxels.to(narrow).to_vector<std::int32_t>() == voxels.to_vector<std::int32_t>()) return voxels.to(narrow);
  }
  fail("TIFF cannot hold whole numbers as large as these");
}

/// libtiff aligns what it writes by seeking past the end, which a string does not allow by itself.
class GrowingBuffer : public std::stringbuf {
 protected:
  pos_type seekoff(off_type offset, std::ios::seekdir from, std::ios::openmode /*which*/) override {
    const off_type here = std::stringbuf::seekoff(0, std::ios::cur, std::ios::out);
    off_type end = std::stringbuf::seekoff(0, std::ios::end, std::ios::out);
    offset += from == std::ios::beg ? 0 : from == std::ios::cur ? here : end;
    for (; end < offset; ++end) sputc('\0');
    return seekpos(offset);
  }
};

}  // namespace

void write_tiff(const std::filesystem::path& path, const Volume& volume) {
  const Tensor voxels = in_common_type(interleave(volume.data)).contiguous();
  const std::int64_t slices = voxels.size(0);
  const int samples = voxels.size(3);
  if (samples != 1 && samples != 3) fail("TIFF is written with 1 or 3 channels, but got {}", samples);
  const std::array<double, 3> size = volume.geometry.voxel_size();
  const bool in_microns = size[0] < 0.1;
  const double unit = in_microns ? 1e-3 : 1;
  const bool has_unit = volume.geometry.unit != LengthUnit::Unknown;
  const std::string description =
      fmt::format("ImageJ=1.11a\nimages={0}\nslices={0}\nunit={1}\nspacing={2:.12g}\n", slices,
                  in_microns ? "micron"
                  : has_unit ? "mm"
                             : "pixel",
                  size[2] / unit);
  const StoredNumber number = stored_number(voxels.dtype());
  const std::span<const char> bytes = bytes_of(voxels);
  const std::int64_t page_bytes = std::ssize(bytes) / slices;

  GrowingBuffer buffer;
  TiffFile file(buffer, bytes.size() > std::size_t{3} << 30 ? "w8" : "w");  // past 4 GB it has to be a BigTIFF
  TIFF* const tiff = file.get();
  for (std::int64_t z = 0; z < slices; ++z) {
    if (z == 0) TIFFSetField(tiff, TIFFTAG_IMAGEDESCRIPTION, description.c_str());
    TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, static_cast<std::uint32_t>(voxels.size(1)));
    TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, static_cast<std::uint32_t>(voxels.size(1)));
    TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, static_cast<std::uint32_t>(voxels.size(2)));
    TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, samples);
    TIFFSetField(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
    TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, samples == 3 ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK);
    TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, static_cast<int>(8 * number.bytes));
    TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT,
                 number.kind == StoredNumber::Kind::Float    ? SAMPLEFORMAT_IEEEFP
                 : number.kind == StoredNumber::Kind::Signed ? SAMPLEFORMAT_INT
                                                             : SAMPLEFORMAT_UINT);
    TIFFSetField(tiff, TIFFTAG_RESOLUTIONUNIT, RESUNIT_NONE);
    TIFFSetField(tiff, TIFFTAG_XRESOLUTION, unit / size[0]);
    TIFFSetField(tiff, TIFFTAG_YRESOLUTION, unit / size[1]);
    TIFFSetField(tiff, TIFFTAG_COMPRESSION, COMPRESSION_ADOBE_DEFLATE);
    TIFFSetField(tiff, TIFFTAG_ZIPQUALITY, usual_level);
    // Without a predictor or a swap of bytes, libtiff only reads the pixels.
    char* const page = const_cast<char*>(&bytes[z * page_bytes]);
    file.check(TIFFWriteEncodedStrip(tiff, 0, page, page_bytes) == page_bytes && TIFFWriteDirectory(tiff) == 1,
               "cannot be written as TIFF");
  }
  write_atomically("saving", path, buffer.view());
}

}  // namespace voxgrad::itk_bridge
