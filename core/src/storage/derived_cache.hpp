// A first reader can skip this file.
#pragma once
#include <atomic>
#include <memory>
#include <mutex>
#include <utility>

namespace voxgrad {

/// Holds one thing that a kernel has worked out from a buffer's elements, such as a convolution's packed weights, for
/// as long as those elements are known not to change. Any thread may use it.
class DerivedCache {
 public:
  /// Null if there is nothing.
  std::shared_ptr<const void> get() const {
    const std::lock_guard lock(mutex_);
    return value_;
  }

  void set(std::shared_ptr<const void> value) {
    const std::lock_guard lock(mutex_);
    std::swap(value_, value);
    is_filled_ = value_ != nullptr;
  }

  /// The library is about to write to the elements.
  void clear() {
    if (is_filled_) set(nullptr);
  }

  /// Someone outside the library can write to the elements, at any time from now on.
  void disable() {
    is_enabled_ = false;
    clear();
  }
  bool is_enabled() const { return is_enabled_; }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const void> value_;
  std::atomic<bool> is_filled_ = false;
  std::atomic<bool> is_enabled_ = true;
};

}  // namespace voxgrad
