#include <voxgrad/conv.hpp>
#include <voxgrad/planar.hpp>
#include <voxgrad/pooling.hpp>

#include "checks.hpp"
#include "spatial/through_3d.hpp"

namespace voxgrad {

ConvOptions Conv2dOptions::to_3d() const {
  const Padding all = padding.to_3d();
  if (all.front().d != 0 || all.back().d != 0) {
    fail("conv2d: an image has no depth to pad, but got padding {} and {}; use Padding2d::sides",
         to_string(all.front()), to_string(all.back()));
  }
  return {.stride = stride.with_depth(1),
          .padding = all,
          .dilation = dilation.with_depth(1),
          .output_padding = output_padding.with_depth(0),
          .groups = groups,
          .connections = connections,
          .flip = flip};
}

Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias, const Conv2dOptions& options) {
  const Tensor taps = with_depth("conv2d", "weight", weight);
  return through_3d("conv2d", x, [&](const Tensor& volume) { return conv3d(volume, taps, bias, options.to_3d()); });
}

Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias, const Conv2dOptions& options) {
  const Tensor taps = with_depth("conv_transpose2d", "weight", weight);
  return through_3d("conv_transpose2d", x,
                    [&](const Tensor& volume) { return conv_transpose3d(volume, taps, bias, options.to_3d()); });
}

Tensor max_pool2d(const Tensor& x, Int2 kernel_size, const MaxPool2dOptions& options) {
  return through_3d("max_pool2d", x, [&](const Tensor& volume) {
    return max_pool3d(volume, kernel_size.with_depth(1),
                      {.stride = options.stride.with_depth(1),
                       .padding = options.padding.with_depth(0),
                       .dilation = options.dilation.with_depth(1),
                       .ceil_mode = options.ceil_mode});
  });
}

Tensor avg_pool2d(const Tensor& x, Int2 kernel_size, const AvgPool2dOptions& options) {
  return through_3d("avg_pool2d", x, [&](const Tensor& volume) {
    return avg_pool3d(volume, kernel_size.with_depth(1),
                      {.stride = options.stride.with_depth(1),
                       .padding = options.padding.with_depth(0),
                       .ceil_mode = options.ceil_mode,
                       .count_include_pad = options.count_include_pad});
  });
}

Tensor adaptive_avg_pool2d(const Tensor& x, Int2 output_size) {
  return through_3d("adaptive_avg_pool2d", x,
                    [&](const Tensor& volume) { return adaptive_avg_pool3d(volume, output_size.with_depth(1)); });
}

Tensor adaptive_max_pool2d(const Tensor& x, Int2 output_size) {
  return through_3d("adaptive_max_pool2d", x,
                    [&](const Tensor& volume) { return adaptive_max_pool3d(volume, output_size.with_depth(1)); });
}

}  // namespace voxgrad
