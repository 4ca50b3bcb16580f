// The number sum(dy * conv(x, weight)) is linear in each of dy, x and weight. Its gradient for dy is the output, for x
// the input gradient, and for the weight the weight gradient. So the hook of each pass calls the other two, with the
// arriving gradient in the place of the pass's own result.
#include "weighted/conv_gradients.hpp"

#include <utility>
#include <voxgrad/conv.hpp>

#include "kernels/conv.hpp"
#include "kernels/copy.hpp"
#include "op_descriptor.hpp"

namespace voxgrad {

Tensor ConvGradients::output(const Tensor& x, const Tensor& weight) const {
  return (geometry_.is_transposed() ? conv_transpose3d : conv3d)(x, weight, {}, options_);
}

Tensor ConvGradients::input_grad(const Tensor& dy, const Tensor& weight) const {
  static constexpr OpDescriptor op = {"conv_input_grad"};
  const Tensor dx = kernels::conv_input_grad(geometry_, dy, weight, input_);
  const RecordOptions kept = {.saved = {dy, weight}};
  return record(op, {dy, weight}, dx, kept, [*this](Backward& back) {
    if (back.needs(0)) back.give(0, output(back.dy(), back.saved(1)));
    if (back.needs(1)) back.give(1, weight_grad(back.saved(0), back.dy()));
  });
}

Tensor ConvGradients::weight_grad(const Tensor& dy, const Tensor& x) const {
  static constexpr OpDescriptor op = {"conv_weight_grad"};
  const Tensor dweight = kernels::conv_weight_grad(geometry_for(dy), dy, x);
  return record(op, {dy, x}, dweight, {.saved = {dy, x}}, [*this](Backward& back) {
    if (back.needs(0)) back.give(0, output(back.saved(1), back.dy()));
    if (back.needs(1)) back.give(1, input_grad(back.saved(0), back.dy()));
  });
}

Tensor ConvGradients::bias_grad(const Tensor& dy) const {
  static constexpr OpDescriptor op = {"conv_bias_grad"};
  const std::int64_t channels = geometry_.out_channels();
  const Shape along_channels = options_.data_layout == "NCDHW" ? Shape{channels, 1, 1, 1} : Shape{channels};
  const Tensor dbias = is_half(dy.dtype()) ? kernels::sum_to(dy, along_channels).reshape({channels})
                                           : kernels::bias_grad(geometry_for(dy), dy);
  return record(op, {dy}, dbias, {}, [along_channels, shape = dy.shape()](Backward& back) {
    back.give(0, back.dy().reshape(along_channels).expand(shape));
  });
}

ConvGeometry ConvGradients::geometry_for(const Tensor& dy) const {
  Shape input = geometry_.input_shape();
  if (std::exchange(input[0], dy.size(0)) == dy.size(0)) return geometry_;
  const auto resolve = geometry_.is_transposed() ? ConvGeometry::conv_transpose3d : ConvGeometry::conv3d;
  return resolve(input, geometry_.weight_shape(), options_);
}

}  // namespace voxgrad
