// Tells whether a result that is on a tape has been written to since. A first reader can skip this file.
#pragma once
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>

namespace voxgrad {

/// A hash of the bytes, computed on all threads.
std::size_t checksum(std::span<const std::byte> bytes);

/// Counts the writes to a buffer. `copy_` and `fill_` always count. A pointer that can write is often only read, so it
/// counts only if the bytes have changed since it was handed out.
class WriteCounter {
 public:
  explicit WriteCounter(std::span<const std::byte> bytes) : bytes_(bytes) {}

  /// Pointers that were handed out before this call are not followed, so filling a new buffer costs nothing.
  void follow_pointers() { follows_pointers_ = true; }

  void note_write() { ++count_; }
  void note_writable_pointer();
  std::int64_t count();

 private:
  std::span<const std::byte> bytes_;
  std::atomic<bool> follows_pointers_ = false;
  std::atomic<std::int64_t> count_ = 0;
  std::mutex mutex_;
  std::optional<std::size_t> last_checksum_;
};

}  // namespace voxgrad
