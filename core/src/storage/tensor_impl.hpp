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

#include "runtime/pool.hpp"
#include "storage/derived_cache.hpp"
#include "storage/write_counter.hpp"

namespace voxgrad {

/// A number that is larger at each call. Unlike an address, it is never used again.
std::uint64_t next_serial();

struct Storage {
  explicit Storage(std::int64_t size) : owned(size), bytes(owned.data()), writes({bytes, bytes + size}) {}
  explicit Storage(void* borrowed) : bytes(static_cast<std::byte*>(borrowed)), writes({}) { derived.disable(); }

  PooledBytes owned;
  std::byte* bytes;
  std::uint64_t serial = next_serial();
  std::atomic<std::int64_t> version = 0;  // goes up whenever someone may write, so that a tape can tell
  WriteCounter writes;
  DerivedCache derived;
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
  std::uint64_t serial = next_serial();

  // A leaf collects gradients.
  bool collects_grad = false;
  Tensor grad;
  GradientHooks hooks;
  bool comes_from_grad = false;  // it is a `grad()`, or a constant that was computed from one under a tape

  // A recorded result knows its place on its tape. It does not keep the tape alive.
  std::uint64_t tape = 0;
  std::int64_t id = -1;

  // For a view of a parameter: makes the same view again, so that a tape which began later can record it.
  std::function<Tensor()> retake;

  /// Throws if the tensor is undefined.
  static TensorImpl& of(const Tensor& tensor);
  static Tensor make(std::shared_ptr<Storage> storage, std::int64_t offset, Shape shape, Shape strides, DType dtype);

  /// Whether nobody else could see a write to this tensor.
  static bool is_sole_owner(const Tensor& tensor);

  /// If set, it is shown each tensor that this thread is about to write to.
  static inline thread_local const std::function<void(const Tensor&)>* before_write = nullptr;
};

/// The index of the first of `tensors` whose storage `view` shares, or -1.
std::int64_t index_of_base(const Tensor& view, const std::vector<Tensor>& tensors);

}  // namespace voxgrad
