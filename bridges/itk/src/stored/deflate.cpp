#include "stored/deflate.hpp"

#include <libdeflate.h>

#include <memory>
#include <string_view>

#include "fail.hpp"

namespace voxgrad::itk_bridge {
namespace {

bool is_gzip(std::span<const char> stream) {
  return std::string_view(stream.data(), stream.size()).starts_with("\x1f\x8b");
}

std::string compress_with(decltype(&libdeflate_zlib_compress) compress, std::span<const char> bytes, int level) {
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> state(
      libdeflate_alloc_compressor(level), libdeflate_free_compressor);
  if (!state) throw std::bad_alloc();
  std::string stream(libdeflate_gzip_compress_bound(state.get(), bytes.size()), '\0');  // zlib's wrapper is shorter
  stream.resize(compress(state.get(), bytes.data(), bytes.size(), stream.data(), stream.size()));
  return stream;
}

}  // namespace

std::int64_t inflate_into(std::span<char> target, std::span<const char> stream) {
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> state(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!state) throw std::bad_alloc();
  const auto decompress = is_gzip(stream) ? libdeflate_gzip_decompress_ex : libdeflate_zlib_decompress_ex;
  std::size_t done = 0;
  do {
    std::size_t taken = 0;
    std::size_t given = 0;
    const libdeflate_result result = decompress(state.get(), stream.data(), stream.size(), target.data() + done,
                                                target.size() - done, &taken, &given);
    if (result != LIBDEFLATE_SUCCESS) {
      fail("is truncated or damaged: its voxels do not decompress to the size that it states, or fail their checksum");
    }
    stream = stream.subspan(taken);
    done += given;
  } while (is_gzip(stream));
  return static_cast<std::int64_t>(done);
}

std::string zlib_stream(std::span<const char> bytes, int level) {
  return compress_with(libdeflate_zlib_compress, bytes, level);
}

std::string gzip_stream(std::span<const char> bytes) {
  return compress_with(libdeflate_gzip_compress, bytes, usual_level);
}

}  // namespace voxgrad::itk_bridge
