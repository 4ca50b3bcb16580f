// An open TIFF file. libtiff prints its errors, and takes some reads past the end of a file for the end of its pages.
// This class gives it functions of its own for both, so that neither goes unnoticed.
#pragma once
#include <tiffio.h>

#include <cstdint>
#include <iostream>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace voxgrad::itk_bridge {

class TiffFile {
 public:
  /// `mode` is as `TIFFOpen` takes it. The stream must outlive this object.
  TiffFile(std::streambuf& stream, const char* mode);
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;

  TIFF* get() const { return tiff_.get(); }

  /// A tag of the current page, or its default. `T` must be the type that libtiff gives for it.
  template <class T>
  T field(std::uint32_t tag) const {
    T value = {};
    TIFFGetFieldDefaulted(get(), tag, &value);
    return value;
  }

  /// Two things that tifffile writes and libtiff drops, read from the current page's own entries.
  struct Extras {
    std::int64_t resolution_unit = RESUNIT_INCH;  ///< 4 is the millimetre, and 5 the micron
    std::vector<std::string> descriptions = {};   ///< if the user gives one, the array's shape is in a second
  };
  Extras read_extras();

  /// Throws, with libtiff's reason, if a call has not succeeded or if any has read past the end of the file.
  void check(bool succeeded, std::string_view doing);
  /// Whether libtiff has reported an error, or a decoder has made up pixels, since the last check.
  bool has_complained() const { return !complaint_.empty(); }

 private:
  std::streambuf& stream_;
  std::string complaint_;
  bool has_passed_end_ = false;
  std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_ = {nullptr, TIFFClose};
};

}  // namespace voxgrad::itk_bridge
