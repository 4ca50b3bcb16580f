#include "kernels/deferred.hpp"

#include "kernels/axis_split.hpp"
#include "kernels/blocks.hpp"
#include "kernels/join.hpp"
#include "kernels/norm/channel_passes.hpp"
#include "layout.hpp"
#include "storage/tensor_impl.hpp"

namespace voxgrad::kernels {

Tensor stand_in_for(ConvInput input) {
  Shape shape = input.x.shape();
  if (input.joined.defined()) shape[1] += input.joined.size(1);
  if (input.layer) shape = input.layer->geometry.output_shape();
  for (Tensor* part : {&input.x, &input.joined}) {
    if (part->defined()) *part = part->dim() == 5 ? part->detach() : part->detach().unsqueeze(2);
  }
  Tensor stand_in = as_strided(full({}, NAN), shape, Shape(shape.size(), 0));
  TensorImpl::of(stand_in).storage->stands_for = std::make_shared<const ConvInput>(std::move(input));
  return stand_in;
}

const ConvInput* deferred_in(const Tensor& x) { return TensorImpl::of(x).storage->stands_for.get(); }

ConvInput input_of(const Tensor& x) { return deferred_in(x) != nullptr ? *deferred_in(x) : ConvInput{x}; }

Tensor computed(const ConvInput& input) {
  const Tensor& x = input.x;
  if (const auto& layer = input.layer) {
    return block_output(layer->geometry, {x, input.joined, input.norm, input.slope}, layer->weight, layer->bias,
                        {.keeps_weights = true, .epilogue = &layer->epilogue});
  }
  if (input.joined.defined()) {
    Shape shape = x.shape();
    shape[1] += input.joined.size(1);
    return join({x, input.joined}, 1, shape);
  }
  if (!input.norm.defined()) return x;
  const auto term = [&](std::int64_t which) { return input.norm.select(1, which).to_vector<double>(); };
  Tensor y = empty_in_order(x.shape(), volume_order(x), x.dtype());
  channel_output(x, {.slope = input.slope, .centre = term(0), .scale = term(1), .shift = term(2)}, y);
  return y;
}

}  // namespace voxgrad::kernels
