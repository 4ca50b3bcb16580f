#include "packed/packed_array.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <limits>

#include "atomic_file.hpp"
#include "fail.hpp"
#include "packed/header_lines.hpp"
#include "stored/deflate.hpp"
#include "stored/header_text.hpp"
#include "stored_numbers.hpp"

namespace voxgrad::itk_bridge {
namespace {

namespace fs = std::filesystem;
using Encoding = PackedArray::Encoding;

/// Memory from the tensors' pool, which is not cleared first.
class Buffer {
 public:
  explicit Buffer(std::int64_t size)
      : storage_(empty({size}, DType::UInt8)), bytes_(reinterpret_cast<char*>(storage_.data<std::uint8_t>()), size) {}
  std::span<char> bytes() const { return bytes_; }

 private:
  Tensor storage_;
  std::span<char> bytes_;
};

[[noreturn]] void refuse_as_short(std::int64_t found, std::int64_t wanted, std::string_view what) {
  fail("is truncated: its header promises {} {}, but {} are there", wanted, what, std::max<std::int64_t>(found, 0));
}

void read_exactly(std::istream& in, std::span<char> target) {
  const std::int64_t got = in.read(target.data(), std::ssize(target)).gcount();
  if (got < std::ssize(target)) refuse_as_short(got, std::ssize(target), "bytes of voxels");
}

void decode_deflated(std::span<char> target, std::span<const char> stream, std::int64_t skipped) {
  if (skipped < 0) {  // the voxels come last, and gzip ends with its whole size, modulo 2^32
    std::uint32_t whole = 0;
    if (stream.size() > sizeof(whole)) std::memcpy(&whole, stream.last(sizeof(whole)).data(), sizeof(whole));
    skipped = static_cast<std::uint32_t>(whole - target.size());
  }
  if (skipped > best_deflate_ratio * std::ssize(stream)) fail("skips {} bytes, which is more than it holds", skipped);
  const Buffer with_skipped(skipped > 0 ? skipped + std::ssize(target) : 0);
  const std::int64_t got = inflate_into(skipped > 0 ? with_skipped.bytes() : target, stream) - skipped;
  if (got < std::ssize(target)) refuse_as_short(got, std::ssize(target), "bytes of voxels");
  if (skipped > 0) std::ranges::copy(with_skipped.bytes().subspan(skipped), target.begin());
}

/// `target` gets doubles.
void decode_decimal(std::span<char> target, std::string_view text) {
  constexpr std::string_view separators = " \t\r\n\v\f,";
  const std::int64_t count = std::ssize(target) / 8;
  for (std::int64_t i = 0; i < count; ++i) {
    const std::size_t start = text.find_first_not_of(separators);
    if (start == std::string_view::npos) refuse_as_short(i, count, "numbers");
    const std::size_t end = text.find_first_of(separators, start);
    if (end == std::string_view::npos) fail("may be truncated: no line end follows its last number");
    const std::optional<double> value = parse_number(text.substr(start, end - start));
    if (!value) fail("is damaged: voxel {} is not a number", i + 1);
    std::memcpy(&target[8 * i], &*value, 8);
    text.remove_prefix(end);
  }
}

void decode_hexadecimal(std::span<char> target, std::string text) {
  std::erase_if(text, [](char c) { return blanks.find(c) != std::string_view::npos; });
  if (text.size() < 2 * target.size()) refuse_as_short(std::ssize(text) / 2, std::ssize(target), "bytes of voxels");
  for (std::size_t i = 0; i < target.size(); ++i) {
    const char* const digits = &text[2 * i];
    std::uint8_t byte = 0;
    if (std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2)
      fail("is damaged: expected hexadecimal digits");
    target[i] = static_cast<char>(byte);
  }
}

/// Fills `target` with the share of the array that lies in one file.
void decode_file(const PackedArray& array, const fs::path& file, std::span<char> target) {
  std::ifstream in = open_regular_file(file);
  in.seekg(array.start);
  for (std::int64_t line = 0; line < array.skipped_lines && in.good(); ++line) {
    in.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  std::int64_t left = in.good() ? static_cast<std::int64_t>(fs::file_size(file)) - in.tellg() : 0;
  if (array.skipped_bytes < 0 && array.encoding != Encoding::Raw && array.encoding != Encoding::Deflate) {
    fail("says that its voxels end with the file, which voxels in text may not; state their offset");
  }
  if (array.encoding != Encoding::Deflate) {
    const std::int64_t all_but_target = std::max<std::int64_t>(left - std::ssize(target), 0);
    const std::int64_t skipped = array.skipped_bytes < 0 ? all_but_target : std::min(array.skipped_bytes, left);
    in.seekg(skipped, std::ios::cur);
    left -= skipped;
  }
  if (array.encoding == Encoding::Raw) return read_exactly(in, target);

  const Buffer encoded(std::max<std::int64_t>(left, 0));
  read_exactly(in, encoded.bytes());
  const std::string_view text(encoded.bytes().data(), encoded.bytes().size());
  if (array.encoding == Encoding::Deflate) decode_deflated(target, text, array.skipped_bytes);
  if (array.encoding == Encoding::Decimal) decode_decimal(target, text);
  if (array.encoding == Encoding::Hexadecimal) decode_hexadecimal(target, std::string(text));
}

/// The whole array, as numbers of `size` bytes in this machine's byte order.
Buffer decode(const PackedArray& array, std::int64_t size) {
  const std::int64_t count = count_values(array.sizes);
  if (array.files.empty() || count % std::ssize(array.files) != 0) {
    fail("names {} data files, which cannot hold equal shares of its {} values", array.files.size(), count);
  }
  // No memory is set aside for more voxels than the files could hold.
  const std::int64_t share = count / std::ssize(array.files) * size;
  const std::int64_t ratio = array.encoding == Encoding::Deflate   ? best_deflate_ratio
                             : array.encoding == Encoding::Decimal ? size
                                                                   : 1;
  for (const fs::path& file : array.files) {
    open_regular_file(file);
    const std::int64_t stored = static_cast<std::int64_t>(fs::file_size(file)) - array.start;
    if (stored < share / ratio) refuse_as_short(stored, share, "bytes of voxels");
  }

  Buffer decoded(count * size);
  const std::span<char> bytes = decoded.bytes();
  for (std::size_t i = 0; i < array.files.size(); ++i)
    decode_file(array, array.files[i], bytes.subspan(i * share, share));
  if (array.is_big_endian && array.encoding != Encoding::Decimal) {
    for (auto number = bytes.begin(); number != bytes.end(); number += size) std::reverse(number, number + size);
  }
  return decoded;
}

}  // namespace

VolumeHeader PackedArray::header() const {
  Shape shape = {count_values(sizes), 1, 1, 1};
  for (std::size_t axis = 0; axis < spatial.size(); ++axis) {
    shape[3 - axis] = sizes[spatial[axis]];
    shape[0] /= sizes[spatial[axis]];
  }
  return {shape, geometry};
}

Tensor PackedArray::read(DType dtype) const {
  const StoredNumber decoded_number = encoding == Encoding::Decimal ? stored_number(DType::Float64) : number;
  const Buffer decoded = decode(*this, decoded_number.bytes);

  std::array<std::int64_t, 3> steps = {};  // along x, y and z
  std::vector<std::int64_t> channel_starts = {0};
  std::int64_t step = 1;
  for (std::size_t axis = 0; axis < sizes.size(); step *= sizes[axis++]) {
    if (const auto found = std::ranges::find(spatial, axis); found != spatial.end()) {
      steps[found - spatial.begin()] = step;
      continue;
    }
    const std::int64_t faster = std::ssize(channel_starts);
    for (std::int64_t c = faster; c < faster * sizes[axis]; ++c)
      channel_starts.push_back(channel_starts[c - faster] + step);
  }

  const Shape shape = header().shape;
  VolumeBuilder volume(shape, dtype);
  for (std::int64_t c = 0; c < shape[0]; ++c) {
    for (std::int64_t z = 0; z < shape[1]; ++z) {
      volume.add(decoded.bytes(),
                 {.number = decoded_number,
                  .rows = shape[2],
                  .columns = shape[3],
                  .first = channel_starts[c] + z * steps[2],
                  .row_step = steps[1],
                  .column_step = steps[0],
                  .slope = slope,
                  .intercept = intercept},
                 {.channel = c, .slice = z});
    }
  }
  return volume.finish();
}

void write_packed(const fs::path& path, const std::string& header, const std::string& array,
                  const std::string& beside) {
  AtomicFile file("saving", path);
  file.write(header);
  beside.empty() ? file.write(array) : write_atomically("saving", path.parent_path() / beside, array);
  file.commit();
}

}  // namespace voxgrad::itk_bridge
