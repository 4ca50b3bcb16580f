#include "tiff/tiff_file.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <utility>

#include "fail.hpp"
#include "text/json.hpp"
#include "text/text.hpp"

namespace voxgrad::itk_bridge {

TiffFile::TiffFile(std::streambuf& stream, const char* mode) : stream_(stream) {
  static constexpr auto self = [](thandle_t handle) -> TiffFile& { return *static_cast<TiffFile*>(handle); };
  static constexpr auto seek = [](thandle_t handle, toff_t offset, int whence) -> toff_t {
    const auto from = whence == SEEK_SET ? std::ios::beg : whence == SEEK_CUR ? std::ios::cur : std::ios::end;
    return self(handle).stream_.pubseekoff(static_cast<std::streamoff>(offset), from);
  };
  const auto read = [](thandle_t handle, void* bytes, tmsize_t count) -> tmsize_t {
    const tmsize_t got = self(handle).stream_.sgetn(static_cast<char*>(bytes), count);
    self(handle).has_passed_end_ |= got < count;
    return got;
  };
  const auto write = [](thandle_t handle, void* bytes, tmsize_t count) -> tmsize_t {
    return self(handle).stream_.sputn(static_cast<const char*>(bytes), count);
  };
  const auto size = [](thandle_t handle) {
    const toff_t place = seek(handle, 0, SEEK_CUR);
    const toff_t end = seek(handle, 0, SEEK_END);
    seek(handle, place, SEEK_SET);
    return end;
  };
  static constexpr auto on_error = [](TIFF*, void* handle, const char*, const char* format, va_list values) {
    std::array<char, 200> text = {};
    std::vsnprintf(text.data(), text.size(), format, values);
    if (self(handle).complaint_.empty()) self(handle).complaint_ = text.data();
    return 1;
  };
  // Most warnings are about tags that libtiff does not know. These decoders only warn when they make up pixels.
  const auto on_warning = [](TIFF* tiff, void* handle, const char* module, const char* format, va_list values) {
    const std::string_view source = module == nullptr ? "" : module;
    return source == "JPEGLib" || source.starts_with("Fax") ? on_error(tiff, handle, module, format, values) : 1;
  };

  const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(TIFFOpenOptionsAlloc(),
                                                                                 TIFFOpenOptionsFree);
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), on_error, this);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), on_warning, this);
  const auto close = [](thandle_t) { return 0; };
  tiff_.reset(TIFFClientOpenExt("", mode, this, read, write, seek, close, size, nullptr, nullptr, options.get()));
  check(tiff_ != nullptr, "cannot be opened as TIFF");
}

// An entry is a tag, a type, a count, and a value or the offset of the values.
TiffFile::Extras TiffFile::read_extras() {
  constexpr std::uint64_t longest_description = 1 << 16;
  const auto text_at = [&](std::uint64_t offset, std::uint64_t size) {
    std::string text(size, '\0');
    stream_.pubseekpos(static_cast<std::streamoff>(offset));
    stream_.sgetn(text.data(), std::ssize(text));
    return text;
  };
  const auto number_at = [&](std::uint64_t offset, std::uint64_t size) {
    std::string bytes = text_at(offset, size);
    if (TIFFIsBigEndian(get()) == 0) std::ranges::reverse(bytes);
    std::uint64_t number = 0;
    for (const unsigned char byte : bytes) number = number << 8 | byte;
    return number;
  };
  const std::uint64_t word = TIFFIsBigTIFF(get()) != 0 ? 8 : 4;
  const std::uint64_t count_size = word == 8 ? 8 : 2;
  std::uint64_t entry = TIFFCurrentDirOffset(get()) + count_size;
  Extras extras;
  for (std::uint64_t left = number_at(entry - count_size, count_size); left > 0; --left, entry += 4 + 2 * word) {
    const std::uint64_t tag = number_at(entry, 2);
    const std::uint64_t count = number_at(entry + 4, word);
    const std::uint64_t value = entry + 4 + word;
    if (tag == TIFFTAG_RESOLUTIONUNIT)
      extras.resolution_unit = number_at(value, number_at(entry + 2, 2) == TIFF_LONG ? 4 : 2);
    if (tag == TIFFTAG_IMAGEDESCRIPTION && count > word && count < longest_description &&
        extras.descriptions.size() < 2) {
      extras.descriptions.push_back(text_at(number_at(value, word), count - 1));
    }
  }
  return extras;
}

void TiffFile::check(bool succeeded, std::string_view doing) {
  const std::string complaint = std::exchange(complaint_, "");
  if (has_passed_end_) fail("is truncated or damaged: a part of it lies past the end of the file");
  if (!succeeded) fail("{}{}{}", doing, complaint.empty() ? "" : ": ", data::printable(data::as_utf8(complaint)));
}

}  // namespace voxgrad::itk_bridge
