#pragma once
#include <cstddef>
#include <cstdint>

namespace voxgrad::kernels {

/// Equal buffers, one for each thread.
template <class T>
struct PerWorker {
  T* first = nullptr;
  std::int64_t step = 0;

  T* operator[](int worker) const { return first + worker * step; }
};

/// Hands out pieces of one buffer, aligned to cache lines. An algorithm takes all that it needs before it starts, and
/// stops there if the workspace is only measuring: so the size that is reported cannot differ from the size used.
class Workspace {
 public:
  /// One that only measures.
  Workspace() = default;

  static Workspace on(std::byte* buffer) {
    Workspace workspace;
    workspace.start_ = buffer + (line - reinterpret_cast<std::uintptr_t>(buffer) % line) % line;
    workspace.is_measuring_ = false;
    return workspace;
  }

  bool is_measuring() const { return is_measuring_; }
  std::size_t bytes_needed() const { return used_ == 0 ? 0 : used_ + line - 1; }

  template <class T>
  T* take(std::int64_t count) {
    T* const piece = is_measuring() ? nullptr : reinterpret_cast<T*>(start_ + used_);
    used_ += whole_lines<T>(count) * sizeof(T);
    return piece;
  }

  /// With a gap after each. A prefetch that ran on into another thread's buffer would take lines away from that core.
  template <class T>
  PerWorker<T> take_each(int workers, std::int64_t count) {
    const std::int64_t step = whole_lines<T>(count) + whole_lines<T>(gap / sizeof(T));
    return {take<T>(workers * step), step};
  }

 private:
  static constexpr std::int64_t line = 64;
  static constexpr std::int64_t gap = 65 * line;  // a page, at whose end processors stop prefetching, and an odd line

  template <class T>
  static std::int64_t whole_lines(std::int64_t count) {
    constexpr std::int64_t per_line = line / sizeof(T);
    return (count + per_line - 1) / per_line * per_line;
  }

  std::byte* start_ = nullptr;
  std::size_t used_ = 0;
  bool is_measuring_ = true;
};

}  // namespace voxgrad::kernels
