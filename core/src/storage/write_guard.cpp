#include "write_guard.hpp"

#include <algorithm>

#include "kernels/copy.hpp"
#include "layout.hpp"
#include "storage/tensor_impl.hpp"

namespace voxgrad {

struct Snapshot {
  void take(const Storage& storage) {
    copy = std::make_shared<Storage>(storage.size);
    std::copy_n(storage.bytes, storage.size, copy->bytes);
  }

  std::shared_ptr<Storage> copy;  // null until the storage is exposed
};

void expose(const Tensor& tensor) {
  Storage& storage = *TensorImpl::of(tensor).storage;
  if (storage.guard.is_exposed) return;
  const std::lock_guard lock(storage.guard.mutex);
  if (const auto snapshot = std::exchange(storage.guard.awaited, {}).lock()) snapshot->take(storage);
  storage.derived.clear();
  storage.guard.is_exposed = true;
}

Watch::Watch(const Tensor& tensor) {
  Storage& storage = *TensorImpl::of(tensor).storage;
  const std::lock_guard lock(storage.guard.mutex);
  storage_ = storage.serial;
  writes_ = storage.guard.writes;
  snapshot_ = storage.guard.awaited.lock();
  if (snapshot_ != nullptr) return;
  snapshot_ = std::make_shared<Snapshot>();
  storage.guard.is_exposed ? snapshot_->take(storage) : void(storage.guard.awaited = snapshot_);
}

bool Watch::has_changed(const Tensor& view) const {
  if (snapshot_ == nullptr) return false;
  const TensorImpl& impl = TensorImpl::of(view);
  if (impl.storage->serial != storage_ || impl.storage->guard.writes != writes_) return true;
  if (!impl.storage->guard.is_exposed) return false;
  Tensor now = view;
  Tensor before = TensorImpl::make(snapshot_->copy, impl.offset, impl.shape, impl.strides, impl.dtype);
  return dense_bytes(now) != dense_bytes(before);
}

std::string_view dense_bytes(Tensor& tensor) {
  tensor = kernels::dense_in(tensor, memory_order(tensor), tensor.dtype());
  return {elements_of<char>(tensor), static_cast<std::size_t>(tensor.numel() * size_of(tensor.dtype()))};
}

}  // namespace voxgrad
