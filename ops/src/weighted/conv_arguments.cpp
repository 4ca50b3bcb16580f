#include "weighted/conv_arguments.hpp"

#include "checks.hpp"

namespace voxgrad {

ConvGeometry resolve(const OpDescriptor& op, const Tensor& x, const Tensor& weight, const Tensor& bias,
                     const ConvOptions& options) {
  check_floating(op, "the input", x);
  check_precision(op, "the weight, like the input,", weight, x.dtype());
  const auto of_shapes = op.window == Window::Transposed ? ConvGeometry::conv_transpose3d : ConvGeometry::conv3d;
  ConvGeometry geometry = of_shapes(x.shape(), weight.shape(), options);
  if (!bias.defined()) return geometry;

  check_precision(op, "the bias, like the input,", bias, x.dtype());
  const std::int64_t outputs = geometry.out_channels();
  const Shape& shape = bias.shape();
  if (shape != Shape{outputs} && shape != Shape{1, outputs} && shape != Shape{outputs, 1}) {
    fail("{0}: {1} output channels need a bias shaped ({1}), (1, {1}) or ({1}, 1), but got {2}", op.name, outputs,
         to_string(shape));
  }
  return geometry;
}

// Each is a name, a value, and whether a printed tape shows it.
OpSettings settings_of(const ConvGeometry& geometry, const ConvOptions& options) {
  const Padding padding = geometry.padding();
  const ConnectionTable& table = options.connections;
  return {{"kernel", geometry.kernel_size()},
          {"stride", options.stride},
          {"padding", padding.front()},
          {"padding_back", padding.back(), padding.back() != padding.front()},
          {"same", options.padding.is_same(), false},
          {"output_padding", options.output_padding, options.output_padding != 0},
          {"dilation", options.dilation, options.dilation != 1},
          {"groups", options.groups, options.groups != 1},
          {"connections", table.count(), !table.empty()},
          {"table", table.empty() ? Tensor() : table.to_tensor(), false},
          {"flip", options.flip, options.flip},
          {"data_layout", options.data_layout, options.data_layout != "NCDHW"},
          {"weight_layout", options.weight_layout, !options.weight_layout.empty()}};
}

}  // namespace voxgrad
