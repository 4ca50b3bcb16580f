// Scratch memory. An algorithm never allocates: it takes all that it needs from a Workspace before it starts. It is run
// twice, and the first time the workspace only measures and the algorithm stops there. So the size that is reported to
// a user cannot differ from the size that is used.
#pragma once
#include <cstddef>
#include <cstdint>

#include "partition.hpp"

namespace voxgrad::kernels {

/// Equal buffers, one for each thread.
template <class T>
struct PerWorker {
  T* first = nullptr;
  std::int64_t step = 0;

  T* operator[](int worker) const { return first + worker * step; }
};

class Workspace {
 public:
  static constexpr std::int64_t cache_line = 64;

  /// One that only measures.
  Workspace() = default;

  /// One on buffers that start on cache lines, of the sizes that were measured. `has_weights` says that `weights` still
  /// holds what an earlier call packed into it.
  Workspace(std::byte* shared, PerWorker<std::byte> own, std::byte* weights, bool has_weights)
      : shared_{shared},
        own_{own.first},
        weights_{weights},
        worker_step_(own.step),
        is_measuring_(false),
        has_weights_(has_weights) {}

  bool is_measuring() const { return is_measuring_; }
  bool has_weights() const { return has_weights_; }
  std::int64_t shared_bytes() const { return shared_.used; }
  /// For each thread. They end in a gap, or a prefetch that ran past them would take cache lines from the next thread.
  std::int64_t own_bytes() const { return own_.used == 0 ? 0 : own_.used + gap; }
  std::int64_t weight_bytes() const { return weights_.used; }

  /// `count` elements that start on a cache line.
  template <class T>
  T* take(std::int64_t count) {
    return reinterpret_cast<T*>(shared_.take(count * sizeof(T)));
  }

  /// The same for each thread.
  template <class T>
  PerWorker<T> take_each(std::int64_t count) {
    return {reinterpret_cast<T*>(own_.take(count * sizeof(T))), worker_step_ / std::int64_t{sizeof(T)}};
  }

  /// Room for the weights in the form that the algorithm multiplies by, which prediction keeps between calls.
  float* take_for_weights(std::int64_t count) { return reinterpret_cast<float*>(weights_.take(count * sizeof(float))); }

 private:
  static constexpr std::int64_t gap =
      65 * cache_line;  // a page, at whose end processors stop prefetching, and one line

  struct Arena {
    std::byte* start = nullptr;
    std::int64_t used = 0;

    std::byte* take(std::int64_t bytes) {
      std::byte* const piece = start == nullptr ? nullptr : start + used;
      used += round_up(bytes, cache_line);
      return piece;
    }
  };

  Arena shared_;
  Arena own_;
  Arena weights_;
  std::int64_t worker_step_ = 0;
  bool is_measuring_ = true;
  bool has_weights_ = false;
};

}  // namespace voxgrad::kernels
