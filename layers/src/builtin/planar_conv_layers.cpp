#include <voxgrad/conv_layers.hpp>

namespace voxgrad {

Conv2d::Conv2d(std::int64_t in_channels, std::int64_t out_channels, Int2 kernel_size, const Conv2dOptions& options,
               const LayerOptions& layer)
    : ConvNd({/*transposed=*/false, /*planar=*/true, in_channels, out_channels, kernel_size.with_depth(1),
              options.to_3d()},
             layer),
      planar_options_(options) {}

Tensor Conv2d::forward(const Tensor& x) { return conv2d(x, weight, bias, planar_options_); }

ConvTranspose2d::ConvTranspose2d(std::int64_t in_channels, std::int64_t out_channels, Int2 kernel_size,
                                 const Conv2dOptions& options, const LayerOptions& layer)
    : ConvNd(
          {/*transposed=*/true, /*planar=*/true, in_channels, out_channels, kernel_size.with_depth(1), options.to_3d()},
          layer),
      planar_options_(options) {}

Tensor ConvTranspose2d::forward(const Tensor& x) { return conv_transpose2d(x, weight, bias, planar_options_); }

}  // namespace voxgrad
