// Locks that keep two processes from working on one file. The system lifts a lock when its file is closed, so a
// process that is killed never leaves one behind.
#pragma once
#include <filesystem>

namespace voxgrad {

enum class LockResult {
  Locked,
  Busy,         ///< another process holds the lock, or has just removed or renamed the file
  Unsupported,  ///< the file system has no locks
};

/// Locks the file at `path` without waiting. `descriptor` must be open for writing, since NFS locks nothing else.
LockResult try_lock(int descriptor, const std::filesystem::path& path);

/// Waits for the lock on a file, which it makes if there is none, and holds it for as long as it lives. On a file
/// system that has no locks it waits for nothing.
class FileLock {
 public:
  /// Without waiting, it may be `Busy`.
  explicit FileLock(const std::filesystem::path& path, bool waits = true);
  ~FileLock();
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;

  LockResult result() const { return result_; }

 private:
  int descriptor_;
  LockResult result_ = LockResult::Locked;
};

}  // namespace voxgrad
