// Convolution and pooling of images (N, C, H, W). Each is the 3-D op on a volume one voxel deep, and each option
// means what it means there.
#pragma once
#include <cstdint>
#include <voxgrad/conv_options.hpp>
#include <voxgrad/tensor.hpp>

namespace voxgrad {

/// A number for each of height and width. One number stands for both.
struct Int2 {
  std::int64_t h = 0;
  std::int64_t w = 0;

  constexpr Int2() = default;
  constexpr Int2(std::int64_t both) : h(both), w(both) {}
  constexpr Int2(std::int64_t height, std::int64_t width) : h(height), w(width) {}

  constexpr Int3 with_depth(std::int64_t d) const { return {d, h, w}; }

  friend constexpr bool operator==(const Int2&, const Int2&) = default;
};

/// A number, `{h, w}`, `Padding::valid()`, `Padding::same()` or `Padding2d::sides(front, back)`.
class Padding2d {
 public:
  constexpr Padding2d(std::int64_t both = 0) : padding_(0, both, both) {}
  constexpr Padding2d(std::int64_t h, std::int64_t w) : padding_(0, h, w) {}
  /// Its depth must be 0.
  constexpr Padding2d(Padding padding) : padding_(padding) {}

  static constexpr Padding2d sides(Int2 front, Int2 back) {
    return Padding::sides(front.with_depth(0), back.with_depth(0));
  }

  constexpr Padding to_3d() const { return padding_; }

 private:
  Padding padding_;
};

struct Conv2dOptions {
  Int2 stride = 1;
  Padding2d padding = 0;
  Int2 dilation = 1;
  Int2 output_padding = 0;
  std::int64_t groups = 1;
  ConnectionTable connections = {};
  bool flip = false;

  /// The same settings for a volume one voxel deep.
  ConvOptions to_3d() const;
};

/// `weight` is (O, I / groups, kH, kW).
Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {}, const Conv2dOptions& options = {});
/// `weight` is (I, O / groups, kH, kW).
Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        const Conv2dOptions& options = {});

struct MaxPool2dOptions {
  Int2 stride = 0;
  Int2 padding = 0;
  Int2 dilation = 1;
  bool ceil_mode = false;
};

struct AvgPool2dOptions {
  Int2 stride = 0;
  Int2 padding = 0;
  bool ceil_mode = false;
  bool count_include_pad = true;
};

Tensor max_pool2d(const Tensor& x, Int2 kernel_size, const MaxPool2dOptions& options = {});
Tensor avg_pool2d(const Tensor& x, Int2 kernel_size, const AvgPool2dOptions& options = {});
Tensor adaptive_avg_pool2d(const Tensor& x, Int2 output_size);
Tensor adaptive_max_pool2d(const Tensor& x, Int2 output_size);

}  // namespace voxgrad
