// Describing tensors to <voxgrad/kernels.hpp> as buffers, and allocating the passes' results.
#pragma once
#include <algorithm>
#include <voxgrad/kernels.hpp>

#include "kernels/conv/gemm/lanes.hpp"
#include "kernels/conv/problem/resolved.hpp"
#include "kernels/dispatch.hpp"
#include "layout.hpp"

namespace voxgrad::kernels {

inline Strides strides_of(const Tensor& tensor) {
  Strides strides = {};
  std::ranges::copy(tensor.strides(), strides.begin());
  return strides;
}

inline ConstBuffer reading(const Tensor& tensor) {
  return with_any_type(tensor.dtype(),
                       [&]<class T>() { return ConstBuffer(elements_of<T>(tensor), strides_of(tensor)); });
}

inline Buffer writing(const Tensor& tensor) {
  return with_any_type(tensor.dtype(),
                       [&]<class T>() { return Buffer(elements_to_write<T>(tensor), strides_of(tensor)); });
}

/// A bias may be shaped (O), (1, O) or (O, 1).
inline ConstBuffer reading_bias(const Tensor& bias) {
  if (!bias.defined()) return {};
  return reading(as_strided(bias, {bias.numel()}, {bias.strides()[bias.size(0) > 1 ? 0 : bias.dim() - 1]}));
}

/// A result in the geometry's data layout. In memory it is channels-last, or planar if `suits_planar` says so of this
/// many channels.
inline Tensor empty_volume(const ConvGeometry& geometry, const Shape& shape, DType dtype, std::int64_t channels) {
  const auto [n, c, d, h, w] = ResolvedConv::of(geometry).data_axes;
  const bool is_planar = c == 1 && suits_planar(channels, shape[w]);
  return empty_in_order(shape, is_planar ? Shape{n, c, d, h, w} : Shape{n, d, h, w, c}, dtype);
}

}  // namespace voxgrad::kernels
