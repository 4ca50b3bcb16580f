#include "weighted/deferred_conv.hpp"

#include "arguments/operands.hpp"
#include "kernels/blocks.hpp"
#include "weighted/conv_arguments.hpp"
#include "weighted/conv_gradients.hpp"

namespace voxgrad {
namespace {

/// The hook of conv.cpp, but that it reads the parts of a stand-in. They are saved after the weight and x.
struct DeferredHook {
  void operator()(Backward& back) const {
    if (back.is_recorded()) *was_recorded = true;
    if (back.needs(2)) back.give(2, gradients.bias_grad(back.dy()).reshape(bias_shape));
    if (back.needs(1)) back.give(1, weight_grad(back));
    if (back.needs(0)) back.give(0, input_grad(back));
  }

  Tensor weight_grad(const Backward& back) const {
    if (!back.saved(2).defined()) return gradients.weight_grad(back.dy(), back.saved(1));
    const kernels::ConvInput x = {back.saved(2), back.saved(3), back.saved(4), slope};
    if (back.is_recorded()) return gradients.weight_grad(back.dy(), in_place_of(back.saved(1), x));
    return kernels::block_weight_grad(gradients.geometry_for(back.dy()), back.dy(), x);
  }

  // Once the hook has been recorded, the stand-in has a second reader, and gradients in parts cannot be added up.
  Tensor input_grad(const Backward& back) const {
    if (first_joined > 0 && !*was_recorded) {
      Tensor parts =
          kernels::input_grad_in_parts(gradients.geometry_for(back.dy()), back.dy(), back.saved(0), first_joined);
      if (parts.defined()) return parts;
    }
    return gradients.input_grad(back.dy(), back.saved(0));
  }

  ConvGradients gradients;
  Shape bias_shape;
  double slope;
  std::int64_t first_joined;  // 0 without a joined part
  std::shared_ptr<bool> was_recorded = std::make_shared<bool>(false);
};

}  // namespace

Tensor in_place_of(const Tensor& stand_in, const kernels::ConvInput& input) {
  static constexpr OpDescriptor op = {"compute_deferred", Batch::Elementwise};
  const Tensor x = kernels::computed(input).reshape(stand_in.shape());
  return record(op, {stand_in}, x, {}, [](Backward& back) { back.give(0, back.dy()); });
}

Tensor convolve_deferred(const OpDescriptor& op, const ConvGeometry& geometry, const Tensor& stand_in,
                         const Tensor& weight, const Tensor& bias, const ConvOptions& options) {
  const Tensor y =
      kernels::block_output(geometry, kernels::input_of(stand_in), weight, bias, {.keeps_weights = !is_grad_enabled()});
  return record_convolution(op, geometry, stand_in, weight, bias, options, y);
}

Tensor record_convolution(const OpDescriptor& op, const ConvGeometry& geometry, const Tensor& x, const Tensor& weight,
                          const Tensor& bias, const ConvOptions& options, const Tensor& y) {
  const kernels::ConvInput input = kernels::input_of(x);
  const Tensor first_part = keep_if(kernels::deferred_in(x) != nullptr, input.x);
  RecordOptions kept = {.saved = {keep_if(x.requires_grad(), weight)}, .settings = settings_of(geometry, options)};
  if (weight.requires_grad()) kept.saved.insert(kept.saved.end(), {x, first_part, input.joined, input.norm});
  return record(op, {x, weight, bias}, y, std::move(kept),
                DeferredHook{.gradients = {geometry, options, input.x},
                             .bias_shape = bias.defined() ? bias.shape() : Shape(),
                             .slope = input.slope,
                             .first_joined = input.joined.defined() ? input.x.size(1) : 0});
}

}  // namespace voxgrad
