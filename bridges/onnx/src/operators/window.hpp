// What convolution and pooling share: the attributes of a sliding window, and running any input as a volume.
#pragma once
#include <voxgrad/shape.hpp>

#include "operators/operator.hpp"

namespace voxgrad::onnx_bridge {

/// (N, C, W) or (N, C, H, W) as (N, C, D, H, W), with a size of 1 on the axes that it lacks.
Tensor as_volume(const Tensor& x);
/// The way back, to `rank` axes.
Tensor from_volume(const Tensor& y, std::int64_t rank);
/// The sizes (D, H, W) of a volume.
Int3 extent_of(const Tensor& volume);

/// An attribute with a number for each spatial axis of an input of `rank` axes. Other axes get `otherwise`, and so do
/// all if the list is empty.
Int3 for_each_axis(const Shape& values, std::int64_t rank, std::int64_t otherwise);

/// A list of sizes for a window. Each must be from `least` to 65536.
Shape window_sizes(NodeReader& node, const std::string& name, std::int64_t least);

/// A window on one volume.
struct Window {
  Int3 kernel;
  Int3 stride;
  Int3 dilation;
  Int3 front;  ///< padding
  Int3 back;

  /// How many voxels the kernel spans.
  std::int64_t reach(std::int64_t axis) const { return (kernel[axis] - 1) * dilation[axis] + 1; }
};

struct WindowAttributes {
  explicit WindowAttributes(NodeReader& node);

  bool is_same() const { return auto_pad == "SAME_UPPER" || auto_pad == "SAME_LOWER"; }
  /// With the padding as `pads` gives it. `kernel` is the weight's, if there is one.
  Window as_given(std::int64_t rank, Int3 kernel) const;
  /// The same, but SAME padding is worked out so that a volume of `extent` gives ceil(extent / stride) outputs.
  Window over(Int3 extent, std::int64_t rank, Int3 kernel) const;
  /// Shares a `total` of padding between the two sides. The odd voxel goes behind only for SAME_UPPER.
  void share(Window& window, std::int64_t axis, std::int64_t total) const;

  Shape kernel_shape;
  Shape strides;
  Shape dilations;
  Shape pads;
  std::string auto_pad;
};

}  // namespace voxgrad::onnx_bridge
