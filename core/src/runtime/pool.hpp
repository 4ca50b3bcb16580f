#pragma once
#include <cstddef>
#include <cstdint>

namespace voxgrad {

/// Bytes from the pool, aligned to a cache line and holding anything. They go back when this is destroyed.
class PooledBytes {
 public:
  PooledBytes() = default;
  /// With several workers, each gets `size` bytes, `worker_step()` after those of the one before. From one such call to
  /// the next a worker gets the same addresses, which are then still in its core's cache, and not in another's.
  explicit PooledBytes(std::int64_t size, int workers = 1);
  ~PooledBytes();
  PooledBytes(const PooledBytes&) = delete;
  PooledBytes& operator=(const PooledBytes&) = delete;

  std::int64_t size() const { return size_; }
  std::byte* data() const { return data_; }
  std::int64_t worker_step() const { return worker_step_; }

 private:
  std::int64_t size_ = 0;
  std::int64_t worker_step_ = 0;
  std::byte* data_ = nullptr;
};

}  // namespace voxgrad
