#pragma once
#include <cstdint>
#include <string>

namespace voxgrad {

/// While it lives, this thread's tensors and workspaces may grow by `bytes` in all. An allocation past that is refused,
/// and `advice` ends the message. It is for running what a file describes.
class MemoryLimit {
 public:
  MemoryLimit(std::int64_t bytes, std::string advice);
  ~MemoryLimit();
  MemoryLimit(const MemoryLimit&) = delete;
  MemoryLimit& operator=(const MemoryLimit&) = delete;

  /// Throws unless there is room for that many more bytes, or no limit.
  static void check(double bytes);

 private:
  friend class PooledBytes;

  std::int64_t bytes_;
  std::int64_t used_ = 0;
  std::string advice_;
  MemoryLimit* outer_;
};

}  // namespace voxgrad
