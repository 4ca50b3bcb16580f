// Saving so that no kill, crash or full disk leaves half a file.
#pragma once
#include <filesystem>
#include <string_view>

namespace voxgrad {

/// Bytes go to a hidden file beside `path`, which takes its place in one step on `commit`. Until then `path` is as it
/// was. Errors start with `op`, and name the file and the cause.
class AtomicFile {
 public:
  AtomicFile(std::string_view op, std::filesystem::path path);
  /// Removes the hidden file, unless it was committed.
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  void write(std::string_view bytes);
  /// Flushes to the disk, then renames.
  void commit();

 private:
  [[noreturn]] void fail_with_errno() const;

  std::string op_;
  std::filesystem::path path_;
  std::filesystem::path target_;  // `path_`, or the file that it links to
  std::filesystem::path draft_;
  int descriptor_ = -1;
};

/// A whole file at once.
void write_atomically(std::string_view op, const std::filesystem::path& path, std::string_view bytes);

}  // namespace voxgrad
