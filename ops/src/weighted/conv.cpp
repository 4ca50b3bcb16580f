#include <voxgrad/conv.hpp>

#include "arguments/operands.hpp"
#include "kernels/conv.hpp"
#include "kernels/deferred.hpp"
#include "weighted/conv_arguments.hpp"
#include "weighted/conv_gradients.hpp"
#include "weighted/deferred_conv.hpp"

namespace voxgrad {

// y = x (*) weight + bias.  dx spreads dy back through the weight;  dweight correlates x with dy;  dbias sums dy.
// The geometry knows whether the convolution is transposed, so both kinds are this one function.
static Tensor convolve(const OpDescriptor& op, const Tensor& x, const Tensor& weight, const Tensor& bias,
                       const ConvOptions& options) {
  const ConvGeometry geometry = resolve(op, x, weight, bias, options);
  if (kernels::deferred_in(x)) return convolve_deferred(op, geometry, x, weight, bias, options);  // only saves time
  const Tensor y = kernels::conv_output(geometry, x, weight, bias, /*keeps_weights=*/!is_grad_enabled());

  // Each of x and weight is only needed for the other's gradient.
  const RecordOptions kept = {.saved = {keep_if(weight.requires_grad(), x), keep_if(x.requires_grad(), weight)},
                              .settings = settings_of(geometry, options)};
  const ConvGradients gradients(geometry, options, x);
  return record(op, {x, weight, bias}, y, kept,
                [gradients, bias_shape = bias.defined() ? bias.shape() : Shape()](Backward& back) {
                  if (back.needs(2)) back.give(2, gradients.bias_grad(back.dy()).reshape(bias_shape));
                  if (back.needs(1)) back.give(1, gradients.weight_grad(back.dy(), back.saved(0)));
                  if (back.needs(0)) back.give(0, gradients.input_grad(back.dy(), back.saved(1)));
                });
}

Tensor conv3d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvOptions& options) {
  return convolve(conv3d_op, x, weight, bias, options);
}

Tensor conv_transpose3d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvOptions& options) {
  return convolve(conv_transpose3d_op, x, weight, bias, options);
}

}  // namespace voxgrad
