#pragma once
#include <algorithm>
#include <cstdint>
#include <voxgrad/tensor.hpp>

#include "layout.hpp"

namespace voxgrad::kernels {

/// A shape laid out in some order, seen as three axes: all that lie outside one axis, that axis, and all inside it.
/// For the channels of a volume it is (N * D * H * W, C, 1) when channels-last, and (N, C, D * H * W) when contiguous.
struct AxisSplit {
  std::int64_t outer = 1;
  std::int64_t size = 1;
  std::int64_t inner = 1;
};

inline AxisSplit split_at(const Shape& shape, const Shape& order, std::int64_t axis) {
  AxisSplit split = {.size = shape[axis]};
  const auto place = std::ranges::find(order, axis);
  for (auto other = order.begin(); other != place; ++other) split.outer *= shape[*other];
  for (auto other = place + 1; other != order.end(); ++other) split.inner *= shape[*other];
  return split;
}

/// A view with size 1 along the axes where x only repeats itself, which therefore broadcasts to x.
inline Tensor without_repeats(const Tensor& x) {
  Shape distinct = x.shape();
  for (std::size_t axis = 0; axis < distinct.size(); ++axis) {
    if (x.strides()[axis] == 0) distinct[axis] = std::min<std::int64_t>(distinct[axis], 1);
  }
  return as_strided(x, distinct, x.strides());
}

/// Channels-last if the channels of x (N, C, ...) are innermost in memory, and the logical order if not.
inline Shape volume_order(const Tensor& x) {
  return split_at(x.shape(), memory_order(x), 1).inner == 1 ? channels_last_order(x.dim()) : logical_order(x.dim());
}

}  // namespace voxgrad::kernels
