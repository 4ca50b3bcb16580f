#pragma once
#include <cstddef>
#include <cstdint>

namespace voxgrad {

/// Bytes from the pool, aligned to a cache line and holding anything. They go back when this is destroyed.
class PooledBytes {
 public:
  PooledBytes() = default;
  explicit PooledBytes(std::int64_t size);
  ~PooledBytes();
  PooledBytes(const PooledBytes&) = delete;
  PooledBytes& operator=(const PooledBytes&) = delete;

  std::int64_t size() const { return size_; }
  std::byte* data() const { return data_; }

 private:
  std::int64_t size_ = 0;
  std::byte* data_ = nullptr;
};

}  // namespace voxgrad
