// Reading any view as dense blocks, so that the SIMD loops need to know nothing of strides or dtypes.
#pragma once
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>
#include <voxgrad/tensor.hpp>

#include "kernels/scratch.hpp"

namespace voxgrad::kernels {

/// Elements in a block: a few blocks fit in a 32 KB L1 cache together, even in float64.
constexpr std::int64_t elements_per_block = 1024;

/// A tensor's elements, numbered as they would lie if it were dense in `order`. The tensor must outlive it.
struct Walk {
  struct Axis {
    std::int64_t size = 1;
    std::int64_t step = 0;
  };

  Walk(const Tensor& tensor, const Shape& order);

  /// Whether it repeats each element for a block or longer, as a number does, or a bias over a contiguous volume.
  bool is_steady() const { return axes[0].step == 0 && (axes[1].size == 1 || axes[0].size >= elements_per_block); }
  /// Whether a reader of `type` never has to copy. A block can then be as long as a task, which streams better.
  bool is_in_place(DType type) const { return dtype == type && axes[0].step == 1 && axes[1].size == 1; }

  const void* first;
  DType dtype;
  std::vector<Axis> axes;  ///< innermost first, with neighbours merged where they can be; at least two
};

/// One task's window on a walk. `T` is float or double.
template <class T>
class Reader {
 public:
  explicit Reader(const Walk& walk) : walk_(walk) {}

  /// Elements [begin, begin + count), side by side. That is the tensor's own memory if they lie so there, and
  /// otherwise a copy, which lasts until the next call.
  const T* read(std::int64_t begin, std::int64_t count);

  /// The same, followed by values that mean nothing up to a whole number of vectors.
  const T* read_vectors(std::int64_t begin, std::int64_t count);

 private:
  /// The offset of a repeating block's first element, and its place in the row, or -1 if there is only that element.
  using Repetition = std::pair<std::int64_t, std::int64_t>;

  const T* pack(std::int64_t begin, std::int64_t count);

  const Walk& walk_;
  Scratch<T> scratch_;
  std::int64_t capacity_ = 0;
  std::int64_t packed_ = 0;
  std::optional<Repetition> repetition_;  // what the scratch memory holds, if it is one
};

}  // namespace voxgrad::kernels
