#include <voxgrad/conv.hpp>
#include <voxgrad/conv_geometry.hpp>
#include <voxgrad/tape.hpp>

#include "arguments/operands.hpp"
#include "checks.hpp"
#include "kernels/conv.hpp"
#include "weighted/conv_gradients.hpp"

namespace voxgrad {
namespace {

void check_operands(const std::string& op, const Tensor& x, const Tensor& weight) {
  check_floating(op, "the input", x);
  check_precision(op, "the weight, like the input,", weight, x.dtype());
}

void check_bias(const std::string& op, const Tensor& bias, std::int64_t outputs, DType dtype) {
  check_precision(op, "the bias, like the input,", bias, dtype);
  const Shape& shape = bias.shape();
  if (shape != Shape{outputs} && shape != Shape{1, outputs} && shape != Shape{outputs, 1}) {
    fail("{0}: {1} output channels need a bias shaped ({1}), (1, {1}) or ({1}, 1), but got {2}", op, outputs,
         to_string(shape));
  }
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

// y = x (*) weight + bias.  dx spreads dy back through the weight;  dweight correlates x with dy;  dbias sums dy.
// The geometry knows whether the convolution is transposed, so both kinds are this one function.
Tensor convolve(const std::string& op, const ConvGeometry& geometry, const Tensor& x, const Tensor& weight,
                const Tensor& bias, const ConvOptions& options) {
  if (bias.defined()) check_bias(op, bias, geometry.out_channels(), x.dtype());
  const DType dtype = product_dtype(x.dtype(), weight.dtype());
  const Tensor y = is_grad_enabled() ? kernels::conv_output(geometry, x, weight, bias, dtype)
                                     : kernels::conv_predict(geometry, x, weight, bias, dtype);

  // Each of x and weight is only needed for the other's gradient.
  const RecordOptions kept = {.saved = {keep_if(weight.requires_grad(), x), keep_if(x.requires_grad(), weight)},
                              .higher_order = true,
                              .settings = settings_of(geometry, options)};
  const ConvGradients gradients(geometry, options, x.dtype());
  return record(op, {x, weight, bias}, y, kept,
                [gradients, bias_shape = bias.defined() ? bias.shape() : Shape()](Backward& back) {
                  const Tensor& input = back.saved(0);
                  const Tensor& taps = back.saved(1);
                  if (back.needs(2)) back.give(2, gradients.bias_grad(back.dy()).reshape(bias_shape));
                  if (back.needs(1)) back.give(1, gradients.weight_grad(back.dy(), input));
                  if (back.needs(0)) back.give(0, gradients.input_grad(back.dy(), taps));
                });
}

}  // namespace

Tensor conv3d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvOptions& options) {
  const OpScope scope("conv3d");
  check_operands("conv3d", x, weight);
  return convolve("conv3d", ConvGeometry::conv3d(x.shape(), weight.shape(), options), x, weight, bias, options);
}

Tensor conv_transpose3d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvOptions& options) {
  const OpScope scope("conv_transpose3d");
  check_operands("conv_transpose3d", x, weight);
  const ConvGeometry geometry = ConvGeometry::conv_transpose3d(x.shape(), weight.shape(), options);
  return convolve("conv_transpose3d", geometry, x, weight, bias, options);
}

}  // namespace voxgrad
