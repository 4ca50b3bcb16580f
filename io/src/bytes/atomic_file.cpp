#include "atomic_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <functional>
#include <system_error>
#include <utility>

#include "fail.hpp"
#include "file_lock.hpp"

namespace voxgrad {
namespace {

constexpr std::string_view temporary_prefix = ".voxgrad-";

/// A writer keeps its temporary file locked, so a file that can be locked has lost its writer.
void remove_if_abandoned(const std::filesystem::path& file) {
  const int descriptor = ::open(file.c_str(), O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (descriptor < 0) return;
  if (try_lock(descriptor, file) == LockResult::Locked) ::unlink(file.c_str());
  ::close(descriptor);
}

}  // namespace

AtomicFile::AtomicFile(std::string_view op, std::filesystem::path path) : op_(op), path_(std::move(path)) {
  std::error_code missing;
  target_ = std::filesystem::canonical(path_, missing);
  if (missing) target_ = path_;

  // A rename would replace a device, a pipe or a read-only file without complaint, so those are refused here.
  struct stat old = {};
  const bool replacing = ::stat(target_.c_str(), &old) == 0;
  if (replacing && !S_ISREG(old.st_mode)) fail("{}: cannot write {}: it is not a regular file", op_, path_.string());
  if (replacing && ::access(target_.c_str(), W_OK) != 0) fail_with_errno();

  create_temporary();
  if (replacing) ::fchmod(descriptor_, old.st_mode & 0777);
}

// The name follows from the target's name, so the next save finds what a killed one left without listing the folder.
// The counter is for several threads or processes that save to one path at the same time.
void AtomicFile::create_temporary() {
  const std::size_t hash = std::hash<std::string>()(target_.filename().string());
  for (int counter = 0;; ++counter) {
    temporary_ = target_.parent_path() / fmt::format("{}{:x}-{}.tmp", temporary_prefix, hash, counter);
    remove_if_abandoned(temporary_);
    descriptor_ = ::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor_ < 0 && errno != EEXIST) fail_with_errno();
    if (descriptor_ < 0) continue;
    if (try_lock(descriptor_, temporary_) != LockResult::Busy) return;
    ::close(descriptor_);  // another saver took the new file for an abandoned one, and removes it
  }
}

AtomicFile::~AtomicFile() {
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
  ::close(descriptor_);
}

void AtomicFile::write(std::string_view bytes) {
  constexpr std::size_t most = std::size_t{1} << 30;  // macOS refuses 2 GB in one call
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), std::min(bytes.size(), most));
    if (written < 0 && errno != EINTR) fail_with_errno();
    if (written > 0) bytes.remove_prefix(written);
  }
}

void AtomicFile::commit(Flush flush) {
  if (flush == Flush::ToDisk && ::fsync(descriptor_) != 0) fail_with_errno();
  // NFS sends a file to its server when a descriptor is closed, and reports a full disk only then. Closing a duplicate
  // does that, and keeps the lock.
  if (::close(::dup(descriptor_)) != 0 || std::rename(temporary_.c_str(), target_.c_str()) != 0) fail_with_errno();
  temporary_.clear();
  if (flush == Flush::No) return;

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

void remove_abandoned_files(const std::filesystem::path& folder) {
  std::error_code unreadable;
  for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(folder, unreadable)) {
    const std::string name = entry.path().filename().string();
    if (name.starts_with(temporary_prefix) && name.ends_with(".tmp")) remove_if_abandoned(entry.path());
  }
}

void make_folder(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) fail("cannot make the folder {}: {}", folder.string(), error.message());
}

}  // namespace voxgrad
