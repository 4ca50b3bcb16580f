#include <voxgrad/arithmetic.hpp>
#include <voxgrad/linear_layers.hpp>

#include "builtin/layer_setup.hpp"

namespace voxgrad {

Bias::Bias(std::int64_t channels, const LayerOptions& layer)
    : bias(register_parameter("bias",
                              zeros({checked_positive("Bias", "channels", channels)}, checked_dtype("Bias", layer)))) {
  if (!layer.bias) fail("Bias: this layer is nothing but a bias, so it cannot take no_bias");
}

Tensor Bias::forward(const Tensor& x) { return add_bias(x, bias); }

std::string Bias::extra_repr() const { return std::to_string(bias.numel()); }

}  // namespace voxgrad
