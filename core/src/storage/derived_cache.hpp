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

  /// The elements are about to be written to.
  void clear() {
    if (is_filled_) set(nullptr);
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const void> value_;
  std::atomic<bool> is_filled_ = false;
};

}  // namespace voxgrad
