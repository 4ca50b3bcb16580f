// Fresh memory costs a page fault for each page touched, which can double the time of a layer, so large buffers are
// carved from segments that outlive them. A buffer takes the first gap that fits and freed neighbours merge: the
// pages that get touched, the only ones that cost real memory, stay close to the most that was in use at once.
// Volumes have segments apart from smaller buffers, such as weights, which would otherwise cut up the gaps between
// them.
#include "runtime/pool.hpp"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <list>
#include <mutex>
#include <span>
#include <utility>
#include <vector>
#include <voxgrad/memory.hpp>

#include "fail.hpp"
#include "memory_limit.hpp"
#include "partition.hpp"

namespace voxgrad {
namespace {

constexpr std::int64_t cache_line = 64;
constexpr std::int64_t segment_size = 128 << 20;  // unless one buffer needs more
// An empty segment is kept for this many allocations, which is several training steps' worth.
constexpr std::int64_t idle_limit = 4096;

#ifdef VOXGRAD_SANITIZED  // sanitizers only see overruns of buffers that come from malloc
constexpr std::int64_t smallest_pooled = INT64_MAX;
#else
constexpr std::int64_t smallest_pooled = 64 << 10;  // below this, malloc does not go to the system either
#endif

constexpr std::int64_t smallest_volume = 8 << 20;
// Up to this size, a worker gets the same scratch memory from call to call, and finds it in its cache.
constexpr std::int64_t largest_own_scratch = 2 << 20;

/// What a segment holds. One for workers is lent as a whole.
enum class Holds { SmallBuffers, Volumes, Workers };

struct Segment {
  std::byte* start;
  std::int64_t size;
  std::int64_t last_used;
  Holds holds;
  std::vector<std::span<std::byte>> buffers;  // those in use, by address; the gaps between them are free

  std::byte* take(std::int64_t wanted) {
    std::byte* gap = start;
    auto next = buffers.begin();
    for (; next != buffers.end() && next->data() - gap < wanted; ++next) gap = next->data() + next->size();
    if (start + size - gap < wanted) return nullptr;
    buffers.emplace(next, gap, wanted);
    return gap;
  }

  /// Whether the buffer was one of this segment's.
  bool give_back(std::byte* buffer) {
    const auto found =
        std::ranges::lower_bound(buffers, buffer, {}, [](std::span<std::byte> one) { return one.data(); });
    if (found == buffers.end() || found->data() != buffer) return false;
    buffers.erase(found);
    return true;
  }
};

class Pool {
 public:
  /// Null if the system has no more.
  std::byte* take(std::int64_t size) {
    const std::lock_guard lock(mutex_);
    unmap_empty_since(++clock_ - idle_limit);
    const Holds holds = size < smallest_volume ? Holds::SmallBuffers : Holds::Volumes;
    for (Segment& segment : segments_) {
      if (std::byte* buffer = segment.holds == holds ? segment.take(size) : nullptr) return buffer;
    }
    const auto was_too_small = [&](const Segment& segment) {
      return segment.holds == holds && segment.buffers.empty();
    };
    unmap_if(was_too_small);
    // Under a limit on address space, as batch systems set, the buffer may still fit where a whole segment does not.
    const bool is_mapped = (size < segment_size && map_segment(segment_size, holds)) || map_segment(size, holds);
    return is_mapped ? segments_.back().take(size) : nullptr;
  }

  /// A whole segment of at least this size. It is empty if the system has no more.
  std::span<std::byte> take_for_workers(std::int64_t size) {
    const std::lock_guard lock(mutex_);
    const auto is_free = [](const Segment& segment) {
      return segment.holds == Holds::Workers && segment.buffers.empty();
    };
    for (Segment& segment : segments_) {
      if (is_free(segment) && segment.size >= size)
        return {segment.take(segment.size), static_cast<std::size_t>(segment.size)};
    }
    unmap_if(is_free);
    if (!map_segment(size, Holds::Workers)) return {};
    return {segments_.back().take(size), static_cast<std::size_t>(size)};
  }

  void give_back(std::byte* buffer) {
    const std::lock_guard lock(mutex_);
    for (Segment& segment : segments_) {
      if (segment.give_back(buffer)) segment.last_used = clock_;
    }
  }

  void trim() {
    const std::lock_guard lock(mutex_);
    unmap_empty_since(clock_);
  }

  std::int64_t reserved() {
    const std::lock_guard lock(mutex_);
    std::int64_t total = 0;
    for (const Segment& segment : segments_) total += segment.size;
    return total;
  }

  std::mutex& mutex() { return mutex_; }

 private:
  /// The empty segments of other kinds make way, but for two segments' worth, which a training step soon needs again.
  bool map_segment(std::int64_t size, Holds holds) {
    std::int64_t spare = 0;
    unmap_if(
        [&](const Segment& segment) { return segment.buffers.empty() && (spare += segment.size) > 2 * segment_size; });
    const auto map = [&] { return mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); };
    void* start = map();
    if (start == MAP_FAILED) {
      unmap_empty_since(clock_);
      start = map();
    }
    if (start == MAP_FAILED) return false;
#ifdef MADV_HUGEPAGE
    madvise(start, size, MADV_HUGEPAGE);  // a convolution reads many slices at once, more than 4 KB pages can cover
#endif
    segments_.push_back({static_cast<std::byte*>(start), size, clock_, holds, {}});
    return true;
  }

  template <class Predicate>
  void unmap_if(const Predicate& is_unwanted) {
    segments_.remove_if(
        [&](const Segment& segment) { return is_unwanted(segment) && munmap(segment.start, segment.size) == 0; });
  }

  void unmap_empty_since(std::int64_t time) {
    unmap_if([&](const Segment& segment) { return segment.buffers.empty() && segment.last_used <= time; });
  }

  std::mutex mutex_;
  std::list<Segment> segments_;
  std::int64_t clock_ = 0;  // counts allocations
};

Pool& pool() {
  static Pool* const instance = new Pool;  // never destroyed, because static tensors may go later
  return *instance;
}

// If another thread held the lock during a fork(), nothing in the child would ever release it.
void lock_pool() { pool().mutex().lock(); }
void unlock_pool() { pool().mutex().unlock(); }
[[maybe_unused]] const int locking_at_forks = pthread_atfork(lock_pool, unlock_pool, unlock_pool);

std::atomic<std::int64_t> allocated = 0;
std::atomic<std::int64_t> peak = 0;
thread_local MemoryLimit* memory_limit = nullptr;

}  // namespace

PooledBytes::PooledBytes(std::int64_t size, int workers)
    : size_(round_up(size, cache_line) * workers), worker_step_(size_ / workers) {
  if (size_ == 0) return;
  MemoryLimit::check(static_cast<double>(size_));
  if (size_ < smallest_pooled) {
    data_ = static_cast<std::byte*>(std::aligned_alloc(cache_line, size_));
  } else if (workers == 1 || size > largest_own_scratch) {
    data_ = pool().take(size_);
  } else {
    const std::span<std::byte> segment = pool().take_for_workers(size_);
    data_ = segment.data();
    worker_step_ = std::ssize(segment) / workers / cache_line * cache_line;
  }
  if (data_ == nullptr) {
    fail("out of memory: could not get {:.1f} MB more, with {:.1f} MB in use", size_ / 1e6, allocated.load() / 1e6);
  }
  if (memory_limit != nullptr) memory_limit->used_ += size_;
  const std::int64_t now = allocated += size_;
  for (std::int64_t seen = peak; seen < now && !peak.compare_exchange_weak(seen, now);) {
  }
}

PooledBytes::~PooledBytes() {
  allocated -= size_;
  if (memory_limit != nullptr) memory_limit->used_ -= size_;
  if (size_ >= smallest_pooled) {
    pool().give_back(data_);
  } else {
    std::free(data_);
  }
}

MemoryLimit::MemoryLimit(std::int64_t bytes, std::string advice)
    : bytes_(bytes), advice_(std::move(advice)), outer_(std::exchange(memory_limit, this)) {}
MemoryLimit::~MemoryLimit() { memory_limit = outer_; }

void MemoryLimit::check(double bytes) {
  const MemoryLimit* const limit = memory_limit;
  if (limit == nullptr || static_cast<double>(limit->used_) + bytes <= static_cast<double>(limit->bytes_)) return;
  fail("{:.1f} MB more would pass the limit of {:.1f} MB; {}", bytes / 1e6, limit->bytes_ / 1e6, limit->advice_);
}

MemoryStats memory_stats() { return {.allocated = allocated, .peak = peak, .reserved = pool().reserved()}; }

void reset_peak_memory() { peak = allocated.load(); }

void empty_cache() { pool().trim(); }

}  // namespace voxgrad
