#pragma once
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <iosfwd>
#include <map>
#include <memory>
#include <string>
#include <vector>
#include <voxgrad/call_site.hpp>
#include <voxgrad/dtype.hpp>
#include <voxgrad/error.hpp>
#include <voxgrad/shape.hpp>

namespace voxgrad {

struct TensorImpl;

/// A cheap handle to an array of numbers: copies of the handle share the array.
///
/// The shape is logical. Element (i, j, ...) lies at i * strides()[0] + j * strides()[1] + ..., and ops pick
/// whichever strides are fastest for their results. Negative axes count from the end.
class Tensor {
 public:
  /// An undefined tensor, which stands for "none": no bias, no gradient yet.
  Tensor() = default;
  bool defined() const { return impl_ != nullptr; }

  DType dtype() const;
  const Shape& shape(CallSite site = {}) const;
  /// Steps between neighbours along each axis, in elements.
  const Shape& strides() const;
  /// The number of axes.
  std::int64_t dim() const;
  std::int64_t size(std::int64_t axis, CallSite site = {}) const;
  /// The number of elements.
  std::int64_t numel(CallSite site = {}) const;
  /// Whether the elements lie in logical order, without gaps.
  bool is_contiguous() const;

  // ---- Elements

  /// The value of a tensor with one element.
  double item() const;
  /// The value at one index. For looking, not for loops.
  double at(const Shape& index) const;

  /// A copy of the elements in logical order, converted to `T`.
  template <class T>
  std::vector<T> to_vector() const {
    if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, std::int64_t>) {
      const std::vector<double> values = to_vector<double>();
      return std::vector<T>(values.begin(), values.end());
    } else {
      std::vector<T> values(static_cast<std::size_t>(numel()));
      copy_to(values.data(), dtype_of<T>());
      return values;
    }
  }

  /// The buffer of a contiguous tensor. To only read it, ask for `data<const T>()`: once a pointer that can write
  /// is out, a tape must copy the tensor to be safe from it.
  template <class T>
  T* data() {
    return static_cast<T*>(buffer(dtype_of<T>(), /*contiguous=*/true, /*writing=*/!std::is_const_v<T>));
  }
  template <class T>
  const T* data() const {
    return static_cast<const T*>(buffer(dtype_of<T>(), /*contiguous=*/true, /*writing=*/false));
  }

  /// The first element of any tensor. `strides()` leads to the others.
  template <class T>
  T* strided_data() {
    return static_cast<T*>(buffer(dtype_of<T>(), /*contiguous=*/false, /*writing=*/!std::is_const_v<T>));
  }
  template <class T>
  const T* strided_data() const {
    return static_cast<const T*>(buffer(dtype_of<T>(), /*contiguous=*/false, /*writing=*/false));
  }

  /// Overwrites the elements with `source`, broadcast and converted. It is never recorded, so while a tape is recording
  /// it refuses a source that requires a gradient.
  Tensor& copy_(const Tensor& source);
  /// Overwrites every element. Never recorded.
  Tensor& fill_(double value);

  // ---- Views: the same elements under other strides. All are differentiable.

  /// Axis `i` of the result is axis `axes[i]` of this tensor.
  [[nodiscard]] Tensor permute(const Shape& axes) const;
  [[nodiscard]] Tensor transpose(std::int64_t axis0, std::int64_t axis1) const;
  /// Positions start, start + step, ... below `end`. As in Python, negative positions count from the end of the
  /// axis, and positions past an end are clamped.
  [[nodiscard]] Tensor slice(std::int64_t axis, std::int64_t start, std::int64_t end, std::int64_t step = 1) const;
  /// One position of an axis, without that axis.
  [[nodiscard]] Tensor select(std::int64_t axis, std::int64_t index) const;
  /// Adds an axis of size 1.
  [[nodiscard]] Tensor unsqueeze(std::int64_t axis) const;
  /// Drops the axis if its size is 1.
  [[nodiscard]] Tensor squeeze(std::int64_t axis) const;
  /// Repeats axes of size 1, and adds axes in front, as broadcasting does. A size of -1 keeps an axis.
  [[nodiscard]] Tensor expand(const Shape& shape) const;

  // ---- Conversions: they copy only if they have to. All are differentiable.

  /// The same elements in logical order under another shape. One size may be -1, for whatever is left.
  [[nodiscard]] Tensor reshape(const Shape& shape) const;
  /// Floats become whole numbers by truncation; values out of range saturate, and NaN becomes 0.
  [[nodiscard]] Tensor to(DType dtype) const;
  [[nodiscard]] Tensor contiguous() const;
  /// The same shape with axis 1 innermost in memory: the layout that the kernels are fastest on.
  [[nodiscard]] Tensor channels_last() const;
  /// Always a copy.
  [[nodiscard]] Tensor clone() const;

  // ---- Gradients

  /// Whether gradients flow to or through this tensor.
  bool requires_grad() const;
  /// Makes this tensor a leaf that collects gradients, or freezes it. Returns the same tensor.
  Tensor set_requires_grad(bool wanted = true) const;
  /// False for a recorded result, and for a view of a parameter.
  bool is_leaf() const;
  /// The sum of the gradients that have reached this leaf; undefined if none has.
  Tensor grad() const;
  /// Replaces this leaf's gradient with a copy of `gradient`.
  void set_grad(const Tensor& gradient) const;
  /// Forgets this leaf's gradient.
  void zero_grad() const;
  /// The same elements as a constant.
  [[nodiscard]] Tensor detach() const;

  /// Gets a tensor's gradient, and returns another to use in its place, or an undefined tensor to keep it.
  using GradientHook = std::function<Tensor(const Tensor& gradient)>;
  /// Calls `hook` during backward, once this tensor's gradient is complete. Returns a function that removes it.
  std::function<void()> register_hook(GradientHook hook) const;

  /// A label for printed tapes and graphs.
  const std::string& name() const;
  Tensor set_name(std::string name) const;

  /// Whether two handles are one tensor, and not merely equal or views of each other.
  bool is_same(const Tensor& other) const { return impl_ == other.impl_; }

 private:
  friend struct TensorImpl;
  void* buffer(DType wanted, bool contiguous, bool writing) const;
  void copy_to(void* destination, DType dtype) const;

  std::shared_ptr<TensorImpl> impl_;
};

/// Tensors by name: what modules, optimizers and generators save and load.
using StateDict = std::map<std::string, Tensor>;

/// The values, with the middle of long axes left out, then the shape and dtype.
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

// ---- New tensors, contiguous unless they follow another's layout

/// Elements that hold anything.
Tensor empty(const Shape& shape, DType dtype = DType::Float32);
Tensor zeros(const Shape& shape, DType dtype = DType::Float32);
Tensor ones(const Shape& shape, DType dtype = DType::Float32);
Tensor full(const Shape& shape, double value, DType dtype = DType::Float32);
/// 0, 1, ..., end - 1
Tensor arange(std::int64_t end, DType dtype = DType::Int32);
/// `steps` numbers, evenly spaced from `start` to `end`, both included.
Tensor linspace(double start, double end, std::int64_t steps, DType dtype = DType::Float32);

/// The shape, dtype and order in memory of `other`.
Tensor empty_like(const Tensor& other);
Tensor zeros_like(const Tensor& other);
Tensor ones_like(const Tensor& other);
Tensor full_like(const Tensor& other, double value);

/// Borrows the caller's buffer, which must outlive the tensor and its views. No strides means contiguous.
Tensor from_blob(void* data, const Shape& shape, const Shape& strides, DType dtype);
template <class T>
Tensor from_blob(T* data, const Shape& shape, const Shape& strides = {}) {
  static_assert(!std::is_const_v<T>, "a tensor can be written to: copy constant data with tensor(values, shape)");
  return from_blob(data, shape, strides, dtype_of<T>());
}

namespace detail {
/// Throws if the value does not fit.
std::int32_t to_int32(std::int64_t value);
}  // namespace detail

/// A copy of `values`, in logical order. The dtype follows `T`; int64 becomes Int32, and every value must fit.
template <class T>
Tensor tensor(const std::vector<T>& values, const Shape& shape) {
  constexpr bool is_wide = std::is_same_v<T, std::int64_t>;
  using Element = std::conditional_t<is_wide, std::int32_t, T>;
  Tensor flat = empty({static_cast<std::int64_t>(values.size())}, dtype_of<Element>());
  Element* next = flat.data<Element>();
  for (const T value : values) {
    if constexpr (is_wide) {
      *next++ = detail::to_int32(value);
    } else {
      *next++ = value;
    }
  }
  return flat.reshape(shape);
}
template <class T>
Tensor tensor(const std::vector<T>& values) {
  return tensor(values, {static_cast<std::int64_t>(values.size())});
}

/// Values written in place, `tensor({1, 2, 3, 4}, {2, 2})`: float32 unless a dtype is given.
Tensor tensor(std::initializer_list<double> values, DType dtype = DType::Float32);
Tensor tensor(std::initializer_list<double> values, const Shape& shape, DType dtype = DType::Float32);

}  // namespace voxgrad
