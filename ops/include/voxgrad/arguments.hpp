// Parameter types that let one function take an argument in the several forms that PyTorch allows.
#pragma once
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>
#include <voxgrad/tensor.hpp>

namespace voxgrad {

/// What C++ would turn into an axis without a word.
template <class T>
concept NoWholeNumber = std::is_floating_point_v<T> || std::is_same_v<T, bool>;

/// One number or a list of them: `2` or `{1, 2, 2}`.
template <class T>
class OneOrMany {
 public:
  OneOrMany() = default;
  OneOrMany(T one) : values_{one} {}
  /// `sum(x, true)` would otherwise mean axis 1, and `sum(x, 0.5)` axis 0.
  template <NoWholeNumber Other>
  requires std::is_integral_v<T> OneOrMany(Other)
  = delete;
  OneOrMany(std::initializer_list<T> many) : values_(many) {}
  OneOrMany(std::vector<T> many) : values_(std::move(many)) {}

  const std::vector<T>& values() const { return values_; }

 private:
  std::vector<T> values_;
};

/// One axis or several. Negative axes count from the end.
using Axes = OneOrMany<std::int64_t>;

/// One axis or none.
struct OptionalAxis : std::optional<std::int64_t> {
  OptionalAxis() = default;
  OptionalAxis(std::int64_t axis) : optional(axis) {}
  OptionalAxis(std::optional<std::int64_t> axis) : optional(axis) {}
  OptionalAxis(std::nullopt_t none) : optional(none) {}
  OptionalAxis(NoWholeNumber auto) = delete;
};

/// A tensor, or a plain number that takes the dtype of the tensor it meets.
class TensorOrScalar {
 public:
  TensorOrScalar(Tensor tensor) : tensor_(std::move(tensor)) {}
  template <class T>
  requires std::is_arithmetic_v<T> TensorOrScalar(T number)
      : number_(static_cast<double>(number)), is_scalar_(true), is_whole_(std::is_integral_v<T>) {}

  bool is_scalar() const { return is_scalar_; }
  /// Whether the number came as an integer type: `labels + 1` is int32, and `labels + 1.0` is float32.
  bool is_whole() const { return is_whole_; }
  const Tensor& tensor() const { return tensor_; }
  double number() const { return number_; }

 private:
  Tensor tensor_;
  double number_ = 0;
  bool is_scalar_ = false;
  bool is_whole_ = false;
};

}  // namespace voxgrad
