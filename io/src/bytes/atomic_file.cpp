#include "atomic_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <system_error>
#include <utility>

#include "fail.hpp"

namespace voxgrad {

AtomicFile::AtomicFile(std::string_view op, std::filesystem::path path) : op_(op), path_(std::move(path)) {
  std::error_code missing;
  target_ = std::filesystem::canonical(path_, missing);
  if (missing) target_ = path_;

  // A rename would put the file in the place of a device or a pipe, and needs no right to write to what it replaces.
  struct stat old = {};
  const bool replacing = ::stat(target_.c_str(), &old) == 0;
  if (replacing && !S_ISREG(old.st_mode)) fail("{}: cannot write {}: it is not a regular file", op_, path_.string());
  if (replacing && ::access(target_.c_str(), W_OK) != 0) fail_with_errno();

  static std::atomic<unsigned> drafts = 0;
  do {
    draft_ = target_.parent_path() / fmt::format(".voxgrad-{}-{}.tmp", ::getpid(), drafts++);
    descriptor_ = ::open(draft_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  } while (descriptor_ < 0 && errno == EEXIST);
  if (descriptor_ < 0) fail_with_errno();
  if (replacing) ::fchmod(descriptor_, old.st_mode & 0777);
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
  if (!draft_.empty()) ::unlink(draft_.c_str());
}

void AtomicFile::write(std::string_view bytes) {
  constexpr std::size_t most = std::size_t{1} << 30;  // macOS refuses 2 GB in one call
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), std::min(bytes.size(), most));
    if (written < 0 && errno != EINTR) fail_with_errno();
    if (written > 0) bytes.remove_prefix(written);
  }
}

void AtomicFile::commit() {
  if (::fsync(descriptor_) != 0 || ::close(std::exchange(descriptor_, -1)) != 0) fail_with_errno();
  if (std::rename(draft_.c_str(), target_.c_str()) != 0) fail_with_errno();
  draft_.clear();

  // Flushing the folder makes the rename outlast a power cut. Not every file system can, and the file is whole anyway.
  const int folder = ::open(target_.has_parent_path() ? target_.parent_path().c_str() : ".", O_RDONLY | O_CLOEXEC);
  if (folder < 0) return;
  ::fsync(folder);
  ::close(folder);
}

void AtomicFile::fail_with_errno() const {
  const std::string cause = errno == ENOENT ? "its folder does not exist" : std::generic_category().message(errno);
  fail("{}: cannot write {}: {}", op_, path_.string(), cause);
}

void write_atomically(std::string_view op, const std::filesystem::path& path, std::string_view bytes) {
  AtomicFile file(op, path);
  file.write(bytes);
  file.commit();
}

}  // namespace voxgrad
