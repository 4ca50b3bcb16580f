#include "kernels/deferred.hpp"

#include "kernels/axis_split.hpp"
#include "kernels/blocks.hpp"
#include "kernels/copy.hpp"
#include "kernels/join.hpp"
#include "kernels/map.hpp"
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

Tensor already_rectified(const Tensor& x) {
  const ConvInput* const input = deferred_in(x);
  if (input == nullptr || input->joined.defined() || input->norm.defined() || input->layer) return {};
  return x.dim() == 5 ? input->x : input->x.squeeze(2);
}

static ChannelTerms terms_of(const ConvInput& input) {
  if (!input.norm.defined()) {
    const auto all = [&](double value) { return PerChannel(input.x.size(0) * input.x.size(1), value); };
    return {.centre = all(0), .scale = all(1), .shift = all(0)};
  }
  const auto term = [&](std::int64_t which) { return input.norm.select(1, which).to_vector<double>(); };
  return {.slope = input.slope, .centre = term(0), .scale = term(1), .shift = term(2)};
}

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
  Tensor y = empty_in_order(x.shape(), volume_order(x), x.dtype());
  channel_output(x, terms_of(input), y);
  return y;
}

Tensor computed_sum(const Tensor& a, const Tensor& b, double slope) {
  if (deferred_in(a) == nullptr) return computed_sum(b, a, slope);
  const Tensor& x = deferred_in(a)->x;
  const Shape order = volume_order(x);
  Tensor y = take_over(x, x, order);  // a stand-in is read only once
  if (!y.defined()) y = empty_in_order(x.shape(), order, x.dtype());

  ConvInput other = input_of(b);
  other.x = dense_in(other.x.reshape(x.shape()), order, x.dtype());
  ChannelTerms terms = terms_of(*deferred_in(a));
  terms.slope = slope;
  channel_output_of_sum(x, terms, other.x, terms_of(other), y);
  return y.reshape(a.shape());
}

}  // namespace voxgrad::kernels
