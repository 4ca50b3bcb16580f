// What a convolution is, once its options have been checked. Nothing here depends on the processor.
#pragma once
#include <array>
#include <cstdint>
#include <memory>
#include <tuple>
#include <voxgrad/conv_geometry.hpp>

#include "kernels/conv/problem/wiring.hpp"

namespace voxgrad {

/// The only kind of convolution that the kernels know: not transposed, from x to y. Along each axis, y[i] sums
/// weight[t] * x[i * stride + t * dilation - pad] over the taps t, and x is zero outside the volume.
struct PlainConv {
  std::int64_t batch = 0;
  std::int64_t x_channels = 0;
  std::int64_t y_channels = 0;
  Int3 x_size;
  Int3 y_size;
  Int3 kernel;
  Int3 stride;
  Int3 dilation;
  Int3 pad;  ///< in front of each axis; what lies behind follows from the sizes
  std::int64_t groups = 1;
  std::shared_ptr<const kernels::Wiring> wiring;  ///< null without a connection table

  /// Whether every x channel feeds every y channel.
  bool is_dense() const { return groups == 1 && wiring == nullptr; }
  /// Whether each x channel feeds only the y channel of its own number.
  bool is_depthwise() const { return groups > 1 && groups == x_channels && groups == y_channels; }
  /// Whether each voxel of y is one dense matrix times the same voxel of x.
  bool is_pointwise() const { return is_dense() && kernel == 1 && stride == 1 && pad == 0 && x_size == y_size; }

  /// The first of the x channels in a y channel's group.
  std::int64_t first_in_group(std::int64_t y_channel) const {
    return groups == 1 ? 0 : y_channel / (y_channels / groups) * (x_channels / groups);
  }

  bool is_connected(std::int64_t x_channel, std::int64_t y_channel) const {
    if (wiring != nullptr) return wiring->is_connected(x_channel, y_channel);
    return groups == 1 || x_channel / (x_channels / groups) == y_channel / (y_channels / groups);
  }

  bool is_same_as(const PlainConv& other) const {
    const auto numbers = [](const PlainConv& c) {
      return std::tie(c.batch, c.x_channels, c.y_channels, c.x_size, c.y_size, c.kernel, c.stride, c.dilation, c.pad,
                      c.groups);
    };
    const bool has_tables = wiring != nullptr && other.wiring != nullptr;
    return numbers(*this) == numbers(other) && (has_tables ? *wiring == *other.wiring : wiring == other.wiring);
  }
};

/// What a ConvGeometry holds: a plain convolution, and how the user's operands map onto it. A transposed convolution is
/// the input gradient of a plain one, so its input is the plain y and its output the plain x.
struct ResolvedConv : PlainConv {
  static const ResolvedConv& of(const ConvGeometry& geometry) { return *geometry.resolved_; }

  bool transposed = false;
  bool flip = false;
  Shape input_shape;
  Shape weight_shape;
  Shape output_shape;
  Padding padding;
  std::int64_t connected_pairs = 0;

  std::array<std::int64_t, 5> data_axes = {};    ///< where N, C, D, H, W stand in the input's and output's shapes
  std::array<std::int64_t, 5> weight_axes = {};  ///< where y channel, x channel, D, H, W stand in the weight's

  const char* name() const { return transposed ? "conv_transpose3d" : "conv3d"; }
};

}  // namespace voxgrad
