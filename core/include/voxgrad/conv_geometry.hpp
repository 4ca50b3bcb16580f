#pragma once
#include <cstdint>
#include <memory>
#include <voxgrad/conv_options.hpp>
#include <voxgrad/shape.hpp>

namespace voxgrad {

struct ResolvedConv;

/// A convolution with every option checked and resolved for one input shape. Making one computes nothing.
class ConvGeometry {
 public:
  /// Shapes come in the axis orders that `options` names.
  static ConvGeometry conv3d(const Shape& input, const Shape& weight, const ConvOptions& options = {});
  static ConvGeometry conv_transpose3d(const Shape& input, const Shape& weight, const ConvOptions& options = {});

  bool is_transposed() const;
  const Shape& input_shape() const;
  const Shape& weight_shape() const;
  const Shape& output_shape() const;

  std::int64_t in_channels() const;
  std::int64_t out_channels() const;
  Int3 kernel_size() const;
  Int3 stride() const;
  Int3 dilation() const;
  /// The padding in numbers, even if it was asked for as SAME.
  Padding padding() const;

  /// Multiplications plus additions in one pass, over connected pairs only.
  double flops() const;

 private:
  friend struct ResolvedConv;
  explicit ConvGeometry(std::shared_ptr<const ResolvedConv> resolved) : resolved_(std::move(resolved)) {}

  std::shared_ptr<const ResolvedConv> resolved_;
};

}  // namespace voxgrad
