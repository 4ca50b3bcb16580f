#include "dicom/gdcm.hpp"

#include <gdcmJPEGLSCodec.h>
#include <gdcmPixmapReader.h>
#include <gdcmReader.h>
#include <gdcmSequenceOfFragments.h>
#include <gdcmSplitMosaicFilter.h>

#include <sstream>

#include "fail.hpp"

namespace voxgrad::itk_bridge {
namespace {

/// A JPEG-LS stream of up to 8 bits decodes to bytes, however many bits the file allots. GDCM must be told so.
void fit_to_jpeg_ls(gdcm::Pixmap& image) {
  gdcm::JPEGLSCodec codec;
  gdcm::TransferSyntax syntax = image.GetTransferSyntax();
  const gdcm::SequenceOfFragments* const fragments = image.GetDataElement().GetSequenceOfFragments();
  if (!codec.CanDecode(syntax) || image.GetPixelFormat().GetBitsStored() > 8) return;
  if (fragments == nullptr || fragments->GetNumberOfFragments() == 0) return;
  std::stringstream stream;
  fragments->GetFragment(0).GetByteValue()->WriteBuffer(stream);
  if (codec.GetHeaderInfo(stream, syntax) && codec.GetPixelFormat().GetBitsAllocated() == 8) {
    image.GetPixelFormat().SetBitsAllocated(8);
  }
}

}  // namespace

DecodedFrames decode_jpeg(const std::filesystem::path& file) {
  gdcm::PixmapReader reader;
  reader.SetFileName(file.c_str());
  if (!reader.Read()) fail("its compressed pixels are damaged, or of a kind that GDCM does not support");
  gdcm::Pixmap& image = reader.GetPixmap();
  fit_to_jpeg_ls(image);
  image.SetPlanarConfiguration(0);  // a stream says by itself how its colours lie, whatever this attribute says
  // GDCM clears the unused bits of 16-bit numbers, but stops if wider or narrower ones have any.
  gdcm::PixelFormat& format = image.GetPixelFormat();
  if (format.GetBitsAllocated() != 16) format.SetBitsStored(format.GetBitsAllocated());
  std::vector<char> bytes(image.GetBufferLength());
  if (!image.GetBuffer(bytes.data()))
    fail("its compressed pixels are damaged, or of a kind that GDCM does not support");
  return {std::move(bytes), format.GetBitsAllocated() / 8};
}

Mosaic read_mosaic(const std::filesystem::path& file) {
  const gdcm::Tag pixel_data(0x7fe0, 0x0010);
  gdcm::Reader reader;
  reader.SetFileName(file.c_str());
  Mosaic mosaic;
  gdcm::SplitMosaicFilter siemens;
  if (reader.ReadUpToTag(pixel_data, {pixel_data})) {
    siemens.SetFile(reader.GetFile());
    mosaic.slices = gdcm::SplitMosaicFilter::GetNumberOfImagesInMosaic(reader.GetFile());
  }
  if (bool is_inverted = false;
      mosaic.slices < 1 || !siemens.ComputeMOSAICSliceNormal(mosaic.normal.data(), is_inverted)) {
    fail("is a Siemens mosaic that has lost the private header which says how its slices lie");
  }
  return mosaic;
}

}  // namespace voxgrad::itk_bridge
