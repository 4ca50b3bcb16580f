#include "kernels/scratch.hpp"

#include <hwy/aligned_allocator.h>

#include <array>
#include <bit>
#include <new>
#include <utility>

namespace voxgrad::kernels {
namespace {

#ifdef VOXGRAD_SANITIZED  // sanitizers only see overruns of blocks that come from malloc at their exact size
constexpr std::size_t largest_spare = 0;
#else
constexpr std::size_t largest_spare = 1 << 20;
#endif

thread_local bool spares_are_gone = false;  // a static object's destructor may still run ops

/// A thread's spare blocks: up to four of each size that is a power of two.
struct Spares {
  ~Spares() {
    for (const auto& shelf : shelves) {
      for (void* const block : shelf) hwy::FreeAlignedBytes(block, nullptr, nullptr);
    }
    spares_are_gone = true;
  }

  std::array<std::array<void*, 4>, std::bit_width(largest_spare) + 1> shelves = {};
};

/// Null if blocks of this size are not kept.
std::array<void*, 4>* shelf_for(std::size_t bytes) {
  if (bytes > largest_spare || spares_are_gone) return nullptr;
  thread_local Spares spares;
  return &spares.shelves[std::bit_width(bytes - 1)];
}

}  // namespace

void* take_scratch(std::size_t bytes) {
  if (auto* const shelf = shelf_for(bytes)) {
    for (void*& spare : *shelf) {
      if (spare != nullptr) return std::exchange(spare, nullptr);
    }
  }
  void* const block = hwy::AllocateAlignedBytes(bytes > largest_spare ? bytes : std::bit_ceil(bytes), nullptr, nullptr);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

void GiveBackScratch::operator()(void* block) const {
  if (auto* const shelf = shelf_for(bytes)) {
    for (void*& spare : *shelf) {
      if (spare != nullptr) continue;
      spare = block;
      return;
    }
  }
  hwy::FreeAlignedBytes(block, nullptr, nullptr);
}

}  // namespace voxgrad::kernels
