#pragma once
#include <array>
#include <cstdint>
#include <vector>
#include <voxgrad/conv_geometry.hpp>

#include "kernels/conv/gemm/channel_blocks.hpp"

namespace voxgrad {

/// What a ConvGeometry holds.
struct ResolvedConv {
  static const ResolvedConv& of(const ConvGeometry& geometry) { return *geometry.resolved_; }

  // ---- As the user sees it

  bool transposed = false;
  Shape input_shape;
  Shape weight_shape;
  Shape output_shape;
  Padding padding;

  const char* name() const { return transposed ? "conv_transpose3d" : "conv3d"; }

  // ---- As the kernels see it: always a plain convolution from x to y.
  // A transposed convolution is the input gradient of a plain one, so its input is this y and its output this x.

  std::int64_t batch = 0;
  std::int64_t x_channels = 0;
  std::int64_t y_channels = 0;
  Int3 x_size;
  Int3 y_size;
  Int3 kernel;
  Int3 stride;
  Int3 dilation;
  bool flip = false;
  std::int64_t groups = 1;
  std::vector<std::uint8_t> table;  // [x channel][y channel]; empty if there is none
  std::int64_t connected_pairs = 0;

  std::array<std::int64_t, 5> data_axes = {};    // where N, C, D, H, W stand in the input's and output's shapes
  std::array<std::int64_t, 5> weight_axes = {};  // where y channel, x channel, D, H, W stand in the weight's

  std::array<kernels::Wiring, 3> wirings;  // for each Pass

  /// The first of the x channels in a y channel's group.
  std::int64_t first_in_group(std::int64_t y_channel) const {
    return groups == 1 ? 0 : y_channel / (y_channels / groups) * (x_channels / groups);
  }

  bool is_connected(std::int64_t x_channel, std::int64_t y_channel) const {
    if (!table.empty()) return table[x_channel * y_channels + y_channel] != 0;
    return groups == 1 || x_channel / (x_channels / groups) == y_channel / (y_channels / groups);
  }
};

}  // namespace voxgrad
