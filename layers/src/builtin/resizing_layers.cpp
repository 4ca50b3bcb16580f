#include <fmt/format.h>
#include <fmt/ranges.h>

#include <voxgrad/op_layers.hpp>
#include <voxgrad/rearrange.hpp>

#include "builtin/layer_setup.hpp"
#include "checks.hpp"
#include "text_table.hpp"

namespace voxgrad {
namespace {

template <class Size, class Options>
std::string window_settings(Size kernel_size, const Options& options) {
  std::string text = "kernel_size=" + show(kernel_size);
  if (options.stride != 0) text += ", stride=" + show(options.stride);
  if (options.padding != 0) text += ", padding=" + show(options.padding);
  if (options.ceil_mode) text += ", ceil_mode=true";
  if constexpr (requires { options.dilation; }) {
    if (options.dilation != 1) text += ", dilation=" + show(options.dilation);
  } else {
    if (!options.count_include_pad) text += ", count_include_pad=false";
  }
  return text;
}

std::string resize_settings(const InterpolateOptions& options) {
  const char* modes[] = {"nearest", "nearest_exact", "bilinear", "trilinear"};
  const std::string amount = options.size.values().empty()
                                 ? "scale_factor=" + join_numbers(options.scale_factor.values(), "x")
                                 : fmt::format("size={}", fmt::join(options.size.values(), "x"));
  return fmt::format("{}, mode={}{}", amount, modes[static_cast<int>(options.mode)],
                     options.align_corners ? ", align_corners=true" : "");
}

Tensor unflatten(const Tensor& x, std::int64_t axis, const Shape& sizes) {
  Shape shape = x.shape();
  const auto place = shape.erase(shape.begin() + checked_axis("Unflatten", axis, x.dim()));
  shape.insert(place, sizes.begin(), sizes.end());
  return x.reshape(shape);
}

}  // namespace

MaxPool3d::MaxPool3d(Int3 kernel_size, const MaxPoolOptions& options)
    : Lambda([=](const Tensor& x) { return max_pool3d(x, kernel_size, options); },
             window_settings(kernel_size, options)) {}

AvgPool3d::AvgPool3d(Int3 kernel_size, const AvgPoolOptions& options)
    : Lambda([=](const Tensor& x) { return avg_pool3d(x, kernel_size, options); },
             window_settings(kernel_size, options)) {}

AdaptiveAvgPool3d::AdaptiveAvgPool3d(Int3 output_size)
    : Lambda([=](const Tensor& x) { return adaptive_avg_pool3d(x, output_size); }, "output_size=" + show(output_size)) {
}

AdaptiveMaxPool3d::AdaptiveMaxPool3d(Int3 output_size)
    : Lambda([=](const Tensor& x) { return adaptive_max_pool3d(x, output_size); }, "output_size=" + show(output_size)) {
}

MaxPool2d::MaxPool2d(Int2 kernel_size, const MaxPool2dOptions& options)
    : Lambda([=](const Tensor& x) { return max_pool2d(x, kernel_size, options); },
             window_settings(kernel_size, options)) {}

AvgPool2d::AvgPool2d(Int2 kernel_size, const AvgPool2dOptions& options)
    : Lambda([=](const Tensor& x) { return avg_pool2d(x, kernel_size, options); },
             window_settings(kernel_size, options)) {}

AdaptiveAvgPool2d::AdaptiveAvgPool2d(Int2 output_size)
    : Lambda([=](const Tensor& x) { return adaptive_avg_pool2d(x, output_size); }, "output_size=" + show(output_size)) {
}

AdaptiveMaxPool2d::AdaptiveMaxPool2d(Int2 output_size)
    : Lambda([=](const Tensor& x) { return adaptive_max_pool2d(x, output_size); }, "output_size=" + show(output_size)) {
}

Upsample::Upsample(const InterpolateOptions& options)
    : Lambda([=](const Tensor& x) { return interpolate(x, options); }, resize_settings(options)) {}

Flatten::Flatten(std::int64_t start_axis, std::int64_t end_axis)
    : Lambda([=](const Tensor& x) { return flatten(x, start_axis, end_axis); },
             fmt::format("start_axis={}, end_axis={}", start_axis, end_axis)) {}

Unflatten::Unflatten(std::int64_t axis, const Shape& sizes)
    : Lambda([=](const Tensor& x) { return unflatten(x, axis, sizes); },
             fmt::format("axis={}, sizes={}", axis, to_string(sizes))) {}

}  // namespace voxgrad
