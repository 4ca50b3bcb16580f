#include <zlib.h>
#include <algorithm>
#include <array>
#include <fstream>
#include <memory>
#include <optional>

#include "damage.hpp"
#include "fail.hpp"

namespace voxgrad::itk_bridge {
namespace {

namespace fs = std::filesystem;

/// Steps through the elements of a DICOM file (part 5 of the standard, section 7). Each is a tag, perhaps two letters
/// for its type, a length and a value.
class ElementWalk {
 public:
  static constexpr std::uint32_t open_ended = 0xffffffff;  // the length of a sequence or an item that a delimiter ends

  explicit ElementWalk(const fs::path& file) : in_(file, std::ios::binary), size_(fs::file_size(file)) {
    if (!in_) fail("cannot open it: {}", std::generic_category().message(errno));
    if (size_ >= 132 && read(132).substr(128) == "DICM") return;
    in_.seekg(position_ = 0);  // an old file, with no preamble
  }

  bool is_at_end() const { return position_ == size_; }

  /// Reads the next element's tag and length, and leaves its value.
  std::pair<std::uint32_t, std::uint32_t> next(bool is_big_endian) {
    const std::string start = read(8);
    // The first group, which says what the rest is like, is always little-endian.
    const bool is_meta = start.starts_with(std::string_view("\2\0", 2));
    const auto number = [&](std::string bytes) {
      if (is_meta || !is_big_endian) std::ranges::reverse(bytes);
      std::uint32_t value = 0;
      for (const unsigned char byte : bytes) value = value << 8 | byte;
      return value;
    };
    const std::uint32_t tag = number(start.substr(0, 2)) << 16 | number(start.substr(2, 2));
    const std::string type = start.substr(4, 2);
    const bool has_letters = std::ranges::all_of(type, [](char c) { return c >= 'A' && c <= 'Z'; });
    if (!is_meta && !has_types_) has_types_ = has_letters;
    if (tag >> 16 == 0xfffe || !has_letters || (!is_meta && has_types_ == false)) return {tag, number(start.substr(4))};
    const bool is_long = type[0] == 'O' || type == "SQ" || type == "SV" ||
                         (type[0] == 'U' && type != "UI" && type != "UL" && type != "US");
    return {tag, number(is_long ? read(4) : start.substr(6))};
  }

  std::string read(std::uint32_t length) {
    advance(length);
    std::string bytes(length, '\0');
    in_.read(bytes.data(), length);
    return bytes;
  }

  void skip(std::uint32_t length) {
    advance(length);
    length < 4096 ? in_.ignore(length) : in_.seekg(position_);  // seeking discards the stream's buffer
  }

 private:
  void advance(std::uint32_t length) {
    position_ += length;
    if (position_ > size_) fail("is truncated or damaged: an element runs past the end of the file");
  }

  std::ifstream in_;
  std::int64_t size_;
  std::int64_t position_ = 0;
  std::optional<bool> has_types_;  // as the first element after the first group shows
};

/// Whether this is the class of a CT, MR, nuclear medicine or PET image.
bool promises_pixels(const std::string& sop_class) {
  const std::array endings = {"2", "2.1", "2.2", "4", "4.1", "4.4", "20", "128", "128.1", "130"};
  return std::ranges::any_of(endings,
                             [&](const std::string& end) { return sop_class == "1.2.840.10008.5.1.4.1.1." + end; });
}

void check_zlib_stream(std::istream& in) {
  z_stream stream = {};
  constexpr int zlib_or_gzip = 32 + MAX_WBITS;
  if (inflateInit2(&stream, zlib_or_gzip) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> release(&stream, inflateEnd);
  std::array<char, 1 << 15> input;
  std::array<Bytef, 1 << 15> discarded;
  for (int status = Z_OK; status != Z_STREAM_END;) {
    if (stream.avail_in == 0) {
      stream.avail_in = in.read(input.data(), input.size()).gcount();
      stream.next_in = reinterpret_cast<Bytef*>(input.data());
    }
    stream.next_out = discarded.data();
    stream.avail_out = discarded.size();
    status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) fail("is truncated or damaged: its voxels do not decompress");
  }
}

std::string trimmed(const std::string& text) {
  const std::size_t first = std::min(text.find_first_not_of(" \t\r"), text.size());
  return text.substr(first, text.find_last_not_of(" \t\r") + 1 - first);
}

}  // namespace

bool has_whole_dicom_pixels(const fs::path& file) {
  constexpr std::uint32_t class_tag = 0x00020002;
  constexpr std::uint32_t syntax_tag = 0x00020010;
  constexpr std::uint32_t pixels_tag = 0x7fe00010;
  constexpr std::uint32_t item_end_tag = 0xfffee00d;
  constexpr std::uint32_t sequence_end_tag = 0xfffee0dd;
  constexpr std::string_view big_endian = "1.2.840.10008.1.2.2";
  constexpr std::string_view deflated = "1.2.840.10008.1.2.1.99";

  constexpr std::uintmax_t smallest_file = 256;  // the preamble and the first group alone take about as much

  ElementWalk walk(file);
  std::string sop_class;
  std::string syntax;
  bool is_in_pixels = false;
  for (int depth = 0; !walk.is_at_end();) {
    const auto [tag, length] = walk.next(syntax == big_endian);
    is_in_pixels |= depth == 0 && tag == pixels_tag;
    if (length == ElementWalk::open_ended) {
      ++depth;
    } else if (tag == item_end_tag || tag == sequence_end_tag) {
      --depth;
    } else if (tag == class_tag || tag == syntax_tag) {
      const std::string uid = walk.read(length);
      (tag == class_tag ? sop_class : syntax) = uid.substr(0, uid.find_first_not_of("0123456789."));
    } else {
      walk.skip(length);
    }
    if ((is_in_pixels && depth == 0) || syntax == deflated) return true;
  }
  if (is_in_pixels || promises_pixels(sop_class) || fs::file_size(file) < smallest_file)
    fail("is truncated: it ends before its pixels do");
  return false;
}

// The header is lines of "Key = value". The last says where the voxels are: LOCAL means right after it.
void check_metaimage_stream(const fs::path& header) {
  std::ifstream in(header, std::ios::binary);
  bool is_compressed = false;
  for (std::string key, value; std::getline(in, key, '=') && std::getline(in, value);) {
    value = trimmed(value);
    if (trimmed(key) == "CompressedData") is_compressed = value.find_first_of("Tt1") == 0;
    if (trimmed(key) != "ElementDataFile") continue;
    std::ifstream beside(header.parent_path() / value, std::ios::binary);
    const bool is_local = value == "LOCAL" || value == "Local" || value == "local";
    if (is_compressed && (is_local || beside)) check_zlib_stream(is_local ? in : beside);
    return;
  }
}

}  // namespace voxgrad::itk_bridge
