// Saving so that no kill, crash or full disk leaves half a file.
#pragma once
#include <filesystem>
#include <string>
#include <string_view>

namespace voxgrad {

/// Whether to wait until the bytes are on the disk. A file that will not outlive the process need not.
enum class Flush { ToDisk, No };

/// A file that is written under a hidden temporary name beside `path`, and is renamed to `path` by `commit`. Until then
/// `path` stays as it was. Errors start with `op`, and name the file and the cause.
class AtomicFile {
 public:
  /// Also removes the temporary file that a killed process left when it was saving to the same path.
  AtomicFile(std::string_view op, std::filesystem::path path);
  /// Removes the temporary file, unless it was committed.
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  void write(std::string_view bytes);
  /// Flushes the bytes to the disk, and then renames the file.
  void commit(Flush flush = Flush::ToDisk);

 private:
  void create_temporary();
  [[noreturn]] void fail_with_errno() const;

  std::string op_;
  std::filesystem::path path_;
  std::filesystem::path target_;  // `path_`, or the file that it links to
  std::filesystem::path temporary_;
  int descriptor_ = -1;
};

/// Writes a whole file through an `AtomicFile`.
void write_atomically(std::string_view op, const std::filesystem::path& path, std::string_view bytes);

/// Removes every temporary file in `folder` whose writer has been killed.
void remove_abandoned_files(const std::filesystem::path& folder);

/// Makes a folder, and any that are missing above it.
void make_folder(const std::filesystem::path& folder);

}  // namespace voxgrad
