#include <cmath>
#include <voxgrad/init.hpp>
#include <voxgrad/linear_layers.hpp>
#include <voxgrad/matmul.hpp>

#include "builtin/layer_setup.hpp"

namespace voxgrad {

Linear::Linear(std::int64_t in_features, std::int64_t out_features, const LayerOptions& layer)
    : weight(register_parameter("weight", empty({checked_positive("Linear", "out_features", out_features),
                                                 checked_positive("Linear", "in_features", in_features)},
                                                checked_dtype("Linear", layer)))),
      bias(register_parameter("bias", layer.bias ? empty({out_features}, layer.dtype) : Tensor())) {
  const double bound = 1 / std::sqrt(in_features);
  for (const Tensor& parameter : parameters()) init::uniform_(parameter, -bound, bound, generator_of(layer));
}

Tensor Linear::forward(const Tensor& x) { return linear(x, weight, bias); }

std::string Linear::extra_repr() const {
  return fmt::format("{}, {}{}", weight.size(1), weight.size(0), bias.defined() ? "" : ", bias=false");
}

}  // namespace voxgrad
