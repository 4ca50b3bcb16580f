// A task's own short-lived memory. If each task freed it, malloc could hand it back to the system each time, and the
// page faults would take longer than the task. So each thread keeps its few blocks for its next task.
#pragma once
#include <cstddef>
#include <cstdint>
#include <memory>

namespace voxgrad::kernels {

void* take_scratch(std::size_t bytes);

struct GiveBackScratch {
  void operator()(void* block) const;
  std::size_t bytes = 0;
};

template <class T>
using Scratch = std::unique_ptr<T[], GiveBackScratch>;

/// It starts on a cache line and holds anything. Throws if there is no memory.
template <class T>
Scratch<T> allocate_scratch(std::int64_t count) {
  const std::size_t bytes = (static_cast<std::size_t>(count) + 1) * sizeof(T);
  return {static_cast<T*>(take_scratch(bytes)), GiveBackScratch{bytes}};
}

}  // namespace voxgrad::kernels
