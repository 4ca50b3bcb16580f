// A .npz file is a zip archive with one .npy file for each array. minizip reads the archive.
#include <minizip/unzip.h>

#include <memory>
#include <string>

#include "formats/npy_file.hpp"

namespace voxgrad {
namespace {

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
  InputFile member(fmt::format("load_npz: {}: {:.200}", path.string(), name), size,
                   [&](void* destination, unsigned bytes) {
                     const int got = unzReadCurrentFile(archive, destination, bytes);
                     if (got < 0) refuse_damage();
                     return got;
                   });
  const Tensor array = read_npy(member, options);
  member.skip_to(size, "the array");  // the checksum is compared only once every byte has been read
  if (unzCloseCurrentFile(archive) != UNZ_OK) refuse_damage();
  if (!arrays.emplace(name.substr(0, name.size() - 4), array).second) file.refuse("it holds {:.200} twice", name);
}

}  // namespace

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

}  // namespace voxgrad
