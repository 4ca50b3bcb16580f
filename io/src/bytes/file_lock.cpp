#include "file_lock.hpp"

#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>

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

}  // namespace voxgrad
