#include "weighted/deferred_conv.hpp"

#include "arguments/operands.hpp"
#include "kernels/conv.hpp"
#include "weighted/conv_arguments.hpp"
#include "weighted/conv_gradients.hpp"

namespace voxgrad {

// A second derivative needs x as a value on the tape. These are its elements, and its gradient goes to the stand-in.
static Tensor in_place_of(const Tensor& stand_in, const kernels::ConvInput& input) {
  static constexpr OpDescriptor op = {"compute_deferred", Batch::Elementwise};
  return record(op, {stand_in}, kernels::computed(input), {}, [](Backward& back) { back.give(0, back.dy()); });
}

// As in conv.cpp, but that the weight's gradient reads the parts of x.
Tensor convolve_deferred(const OpDescriptor& op, const ConvGeometry& geometry, const Tensor& stand_in,
                         const Tensor& weight, const Tensor& bias, const ConvOptions& options) {
  const kernels::ConvInput& input = *kernels::deferred_in(stand_in);
  const Tensor y = kernels::conv_output(geometry, input, weight, bias, {.keeps_weights = !is_grad_enabled()});

  RecordOptions kept = {.saved = {keep_if(stand_in.requires_grad(), weight)},
                        .settings = settings_of(geometry, options)};
  if (weight.requires_grad()) kept.saved.insert(kept.saved.end(), {stand_in, input.x, input.joined, input.norm});
  const ConvGradients gradients(geometry, options, input.x);
  const bool is_joined = input.joined.defined();
  const auto hook = [was_recorded = std::make_shared<bool>(false), gradients, geometry,
                     form = kernels::InputForm(input.x), first_joined = is_joined ? input.x.size(1) : 0,
                     slope = input.slope, bias_shape = bias.defined() ? bias.shape() : Shape()](Backward& back) {
    if (back.needs(2)) back.give(2, gradients.bias_grad(back.dy()).reshape(bias_shape));
    if (back.needs(1)) {
      const kernels::ConvInput x = {back.saved(2), back.saved(3), back.saved(4), slope};
      back.give(1, back.is_recorded() ? gradients.weight_grad(back.dy(), in_place_of(back.saved(1), x))
                                      : kernels::conv_weight_grad(gradients.geometry_for(back.dy()), back.dy(), x));
    }
    if (!back.needs(0)) return;
    // Once this hook has been recorded, the stand-in has a second reader, and gradients in parts cannot be added up.
    if (back.is_recorded()) *was_recorded = true;
    const bool in_parts = first_joined > 0 && !*was_recorded;
    back.give(0, in_parts ? kernels::conv_input_grad_in_parts(geometry, back.dy(), back.saved(0), form, first_joined)
                          : gradients.input_grad(back.dy(), back.saved(0)));
  };
  return record(op, {stand_in, weight, bias}, y, std::move(kept), hook);
}

}  // namespace voxgrad
