// Telling whether a tensor has been written to. The library's own writes are counted. Those through a user's pointer
// cannot be, so the bytes are copied as the first pointer is handed out, and are later compared with that copy.
#pragma once
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string_view>
#include <voxgrad/tensor.hpp>

namespace voxgrad {

struct Snapshot;

/// A storage's part.
struct WriteGuard {
  std::atomic<std::int64_t> writes = 0;
  std::atomic<bool> is_exposed = false;  ///< it is borrowed, or has handed out a pointer that can write
  std::mutex mutex;
  std::weak_ptr<Snapshot> awaited;  ///< the copy that watches want, should it become exposed
};

/// Call this before handing out a pointer that can write to the tensor.
void expose(const Tensor& tensor);

/// Remembers how a tensor's storage is now.
class Watch {
 public:
  Watch() = default;
  explicit Watch(const Tensor& tensor);

  /// Whether `view`, which is that tensor or a view of it, has changed since. It reads only the view's own elements,
  /// and only if they are exposed. An empty watch sees no change.
  bool has_changed(const Tensor& view) const;

 private:
  std::uint64_t storage_ = 0;
  std::int64_t writes_ = 0;
  std::shared_ptr<Snapshot> snapshot_;
};

/// The bytes of a tensor's elements, in their order in memory. If there are gaps, `tensor` is first replaced by a copy.
std::string_view dense_bytes(Tensor& tensor);

}  // namespace voxgrad
