#pragma once
#include <cstdint>

namespace voxgrad {

/// Bytes in the pool that holds tensors and workspaces, over all threads.
struct MemoryStats {
  std::int64_t allocated = 0;  ///< in use now
  std::int64_t peak = 0;       ///< the most in use since the start, or since `reset_peak_memory`
  std::int64_t reserved = 0;   ///< address space held for large buffers, used or not
};

MemoryStats memory_stats();
void reset_peak_memory();

/// Hands unused memory back to the system now. The pool also does so by itself, after a while.
void empty_cache();

}  // namespace voxgrad
