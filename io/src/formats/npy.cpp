// A .npy file is
//
//   | \x93NUMPY | major, minor version | n, as 2 bytes (4 from version 2 on) | n bytes of text | the elements |
//
// where the text is a Python dict: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
//
// A .npz file is a zip archive with one .npy file for each array. minizip reads the archive.
#include <minizip/unzip.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <memory>
#include <numeric>
#include <string>
#include <voxgrad/npy.hpp>

#include "atomic_file.hpp"
#include "bytes/elements.hpp"
#include "checks.hpp"

namespace voxgrad {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::uint32_t max_npy_header_bytes = 65535;  // only arrays of records need more

std::string read_header(InputFile& file) {
  const std::string start = file.read_text(magic.size(), "the header");
  if (start.starts_with("PK")) file.refuse("expected a .npy file, got a zip archive; read an .npz with load_npz");
  if (start != magic) file.refuse("not a .npy file: expected it to start with \\x93NUMPY");
  std::array<std::uint8_t, 2> version = {};
  file.read(version.data(), version.size(), "the header");
  if (version[0] < 1 || version[0] > 3) file.refuse("expected format version 1, 2 or 3, got {}", version[0]);
  std::uint32_t length = 0;
  file.read(&length, version[0] == 1 ? 2 : 4, "the header");
  if (length > max_npy_header_bytes)
    file.refuse("expected a header of at most {} bytes, got {}", max_npy_header_bytes, length);

  // Python allows either kind of quote, and spaces anywhere.
  std::string header = file.read_text(length, "the header");
  std::replace(header.begin(), header.end(), '"', '\'');
  std::erase(header, ' ');
  return header;
}

// The header from the start of a key's value.
std::string_view value_of(const InputFile& file, std::string_view header, std::string_view key) {
  const std::string quoted = fmt::format("'{}':", key);
  const std::size_t found = header.find(quoted);
  if (found == std::string_view::npos) file.refuse("expected '{}' in the header", key);
  return header.substr(found + quoted.size());
}

// "'<f4'": a byte order, then the type.
StoredArray parse_descr(const InputFile& file, std::string_view text) {
  if (!text.starts_with('\'')) file.refuse("expected an array of numbers, got one of records");
  const std::string_view descr = text.substr(1, text.find('\'', 1) - 1);
  const bool has_order = descr.find_first_of("<>|=") == 0;
  const StoredType* type = find_stored_type(&StoredType::in_npy, descr.substr(has_order ? 1 : 0));
  if (type == nullptr) file.refuse("expected an array of floats, integers or booleans, got dtype '{:.20}'", descr);
  return {.type = type, .big_endian = descr.starts_with('>')};
}

// "(2,3)", "(2,)" or "()". Python 2 wrote "(2L,3L)".
Shape parse_shape(const InputFile& file, std::string_view text) {
  const auto take = [&](char letter) {
    const bool found = text.starts_with(letter);
    if (found) text.remove_prefix(1);
    return found;
  };
  if (!take('(')) file.refuse("expected a tuple as the shape");
  Shape shape;
  while (!take(')')) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), shape.emplace_back());
    if (error != std::errc()) file.refuse("expected whole numbers in the shape");
    text.remove_prefix(end - text.data());
    take('L');
    take(',');
  }
  return shape;
}

bool parse_bool(const InputFile& file, std::string_view text) {
  if (!text.starts_with("True") && !text.starts_with("False")) file.refuse("expected True or False as fortran_order");
  return text.starts_with("True");
}

Tensor read_npy(InputFile& file, const LoadOptions& options) {
  const std::string header = read_header(file);
  StoredArray array = parse_descr(file, value_of(file, header, "descr"));
  array.shape = parse_shape(file, value_of(file, header, "shape"));
  if (!parse_bool(file, value_of(file, header, "fortran_order"))) {
    return read_elements(file, array, array.type->loads_as(options.keep_half), "the array");
  }

  // Fortran order is the C order of the same array with its axes reversed.
  std::reverse(array.shape.begin(), array.shape.end());
  Shape reversed_axes(array.shape.size());
  std::iota(reversed_axes.rbegin(), reversed_axes.rend(), 0);
  return read_elements(file, array, array.type->loads_as(options.keep_half), "the array")
      .permute(reversed_axes)
      .contiguous()
      .detach();
}

/// Reads the member at which the archive stands into `arrays`. `file` is the archive itself.
void read_member(unzFile archive, const InputFile& file, const std::filesystem::path& path, const LoadOptions& options,
                 StateDict& arrays) {
  unz_file_info64 info = {};
  std::string name(65535, '\0');  // the longest that zip allows
  if (unzGetCurrentFileInfo64(archive, &info, name.data(), name.size(), nullptr, 0, nullptr, 0) != UNZ_OK) {
    file.refuse("the file is damaged: its list of arrays cannot be read");
  }
  name.resize(info.size_filename);
  if (name.ends_with('/') || name.starts_with("__MACOSX/")) return;  // a file manager adds these when it zips
  if (!name.ends_with(".npy")) file.refuse("expected only .npy files in the archive, got {:.200}", name);
  if ((info.flag & 1) != 0) file.refuse("{:.200} is encrypted", name);
  if (info.compression_method != 0 && info.compression_method != Z_DEFLATED) {
    file.refuse("{:.200} is compressed by another method than NumPy's, which is deflate", name);
  }
  const auto refuse_damage = [&] {
    file.refuse("the file is damaged: {:.200} does not unpack, or fails its checksum", name);
  };
  const std::uint64_t most_bytes = file.remaining() * (info.compression_method == 0 ? 1 : best_deflate_ratio);
  if (info.uncompressed_size > most_bytes || unzOpenCurrentFile(archive) != UNZ_OK) refuse_damage();

  const auto size = static_cast<std::int64_t>(info.uncompressed_size);
  uLong checksum = 0;  // minizip-ng does not compare it if the data unpack from fewer bytes than the archive says
  InputFile member(fmt::format("load_npz: {}: {:.200}", path.string(), name), size,
                   [&](void* destination, unsigned bytes) {
                     const int got = unzReadCurrentFile(archive, destination, bytes);
                     if (got < 0) refuse_damage();
                     checksum = crc32(checksum, static_cast<const Bytef*>(destination), got);
                     return got;
                   });
  const Tensor array = read_npy(member, options);
  member.skip_to(size, "the array");  // the checksum is compared only once every byte has been read
  if (unzCloseCurrentFile(archive) != UNZ_OK || checksum != info.crc) refuse_damage();
  if (!arrays.emplace(name.substr(0, name.size() - 4), array).second) file.refuse("it holds {:.200} twice", name);
}

}  // namespace

Tensor load_npy(const std::filesystem::path& path, const LoadOptions& options) {
  InputFile file("load_npy", path);
  return read_npy(file, options);
}

StateDict load_npz(const std::filesystem::path& path, const LoadOptions& options) {
  const InputFile file("load_npz", path);
  const std::unique_ptr<void, int (*)(unzFile)> archive(unzOpen64(path.c_str()), unzClose);
  unz_global_info64 info = {};
  if (!archive || unzGetGlobalInfo64(archive.get(), &info) != UNZ_OK) {
    file.refuse("expected a zip archive, as numpy.savez writes; this is another kind of file, or is truncated");
  }
  StateDict arrays;
  for (std::uint64_t i = 0; i < info.number_entry; ++i) {
    if ((i == 0 ? unzGoToFirstFile(archive.get()) : unzGoToNextFile(archive.get())) != UNZ_OK) {
      file.refuse("the file is damaged: its list of arrays cannot be read");
    }
    read_member(archive.get(), file, path, options, arrays);
  }
  return arrays;
}

void save_npy(const std::filesystem::path& path, const Tensor& tensor) {
  check_defined("save_npy", "tensor", tensor);
  if (tensor.dtype() == DType::BFloat16) return save_npy(path, tensor.detach().to(DType::Float32));
  const StoredType& type = stored_type_of(tensor.dtype());
  std::string sizes;
  for (const std::int64_t size : tensor.shape()) sizes += fmt::format("{},", size);
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                                   type.bytes == 1 ? '|' : '<', type.in_npy, sizes);
  // Spaces and a newline pad it so that the elements start at a multiple of 64.
  constexpr std::size_t before_header = magic.size() + 4;
  header.resize((before_header + header.size()) / 64 * 64 + 64 - before_header, ' ');
  header.back() = '\n';

  AtomicFile file("save_npy", path);
  file.write(magic);
  file.write(bytes_of_value(std::array<std::uint8_t, 2>{1, 0}));
  file.write(bytes_of_value(static_cast<std::uint16_t>(header.size())));
  file.write(header);
  file.write(bytes_of(tensor.detach().contiguous()));
  file.commit();
}

}  // namespace voxgrad
