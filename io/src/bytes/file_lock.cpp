#include "file_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "fail.hpp"

namespace voxgrad {

LockResult try_lock(int descriptor, const std::filesystem::path& path) {
  if (::flock(descriptor, LOCK_EX | LOCK_NB) != 0) {
    return errno == EWOULDBLOCK ? LockResult::Busy : LockResult::Unsupported;
  }
  // The last holder may have removed the file after we opened it. Then we hold a lock that nobody else can see.
  struct stat opened = {};
  struct stat named = {};
  const bool is_same_file =
      ::fstat(descriptor, &opened) == 0 && ::stat(path.c_str(), &named) == 0 && opened.st_ino == named.st_ino;
  return is_same_file ? LockResult::Locked : LockResult::Busy;
}

FileLock::FileLock(const std::filesystem::path& path, bool waits)
    : descriptor_(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) fail("cannot write {}: {}", path.string(), std::generic_category().message(errno));
  if (!waits) result_ = try_lock(descriptor_, path);
  while (waits && ::flock(descriptor_, LOCK_EX) != 0 && errno == EINTR) continue;
}

FileLock::~FileLock() { ::close(descriptor_); }

}  // namespace voxgrad
