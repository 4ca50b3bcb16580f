// What a Tensor handle points to.
//
//   Tensor --.
//   Tensor ---> TensorImpl (shape, strides, gradient) --.
//   Tensor ---> TensorImpl (a view)  --------------------> Storage (the bytes)
#pragma once
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>
#include <voxgrad/tensor.hpp>

#include "kernels/deferred.hpp"
#include "runtime/pool.hpp"
#include "storage/derived_cache.hpp"
#include "storage/marks.hpp"

namespace voxgrad {

/// A number that is larger at each call. Unlike an address, it is never used again.
std::uint64_t next_serial();

struct Storage {
  explicit Storage(std::int64_t count) : owned(count), bytes(owned.data()), size(count) {}
  Storage(std::byte* borrowed, std::int64_t count) : bytes(borrowed), size(count) { guard.is_exposed = true; }

  PooledBytes owned;
  std::byte* bytes;
  std::int64_t size;
  std::uint64_t serial = next_serial();
  WriteGuard guard;
  DerivedCache derived;
  std::shared_ptr<const kernels::ConvInput> stands_for;  // if it is a stand-in's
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

  // A recorded result knows its place on its tape. It does not keep the tape alive.
  std::uint64_t tape = 0;
  std::int64_t id = -1;

  // For a view of a parameter: `retake(base)` makes the same view again, so that a tape which began later can record
  // it.
  Tensor base;
  std::function<Tensor(const Tensor& base)> retake;

  Marks marks;

  /// Throws if the tensor is undefined.
  static TensorImpl& of(const Tensor& tensor);
  static Tensor make(std::shared_ptr<Storage> storage, std::int64_t offset, Shape shape, Shape strides, DType dtype);

  /// Whether nobody else could see a write to this tensor.
  static bool is_sole_owner(const Tensor& tensor);
};

/// The index of the first of `tensors` whose storage `view` shares, or -1.
std::int64_t index_of_base(const Tensor& view, const std::vector<Tensor>& tensors);

}  // namespace voxgrad
