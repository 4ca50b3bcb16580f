// What a Tensor handle points to.
//
//   Tensor --.
//   Tensor ---> TensorImpl (shape, strides, gradient) --.
//   Tensor ---> TensorImpl (a view)  --------------------> Storage (the bytes, a version)
#pragma once
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>
#include <voxgrad/tensor.hpp>

#include "op_timing.hpp"
#include "runtime/pool.hpp"

namespace voxgrad {

struct Storage {
  explicit Storage(std::int64_t size) : owned(size), bytes(owned.data()) {}
  explicit Storage(void* borrowed) : bytes(static_cast<std::byte*>(borrowed)) {}

  PooledBytes owned;
  std::byte* bytes;
  std::atomic<std::int64_t> version = 0;  // goes up whenever someone may write, so that a tape can tell
  double made_at = profile::now();
};

/// A hook that has been removed is left empty.
using GradientHooks = std::vector<std::shared_ptr<Tensor::GradientHook>>;

struct TensorImpl {
  std::shared_ptr<Storage> storage;
  std::int64_t offset = 0;  // of the first element, in elements
  Shape shape;
  Shape strides;
  DType dtype = DType::Float32;
  std::string name;
  std::uint64_t serial = 0;  // unlike an address, never used again

  // A leaf collects gradients.
  bool collects_grad = false;
  Tensor grad;
  GradientHooks hooks;

  // A recorded result knows its place on its tape. It does not keep the tape alive.
  std::uint64_t tape = 0;
  std::int64_t id = -1;

  // A view of a parameter can take itself again, for a tape that was not there the first time.
  std::function<Tensor()> retake;

  /// Throws if the tensor is undefined.
  static TensorImpl& of(const Tensor& tensor);
  static Tensor make(std::shared_ptr<Storage> storage, std::int64_t offset, Shape shape, Shape strides, DType dtype);

  /// Whether nobody else could see a write to this tensor.
  static bool is_sole_owner(const Tensor& tensor);
};

}  // namespace voxgrad
