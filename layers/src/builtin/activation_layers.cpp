#include <voxgrad/activation.hpp>
#include <voxgrad/op_layers.hpp>

#include "builtin/layer_setup.hpp"

namespace voxgrad {

Lambda::Lambda(Function function, std::string settings)
    : function_(std::move(function)), settings_(std::move(settings)) {
  if (!function_) fail("Lambda: expected a function, but got an empty one");
}

ReLU::ReLU() : Lambda(relu) {}
GELU::GELU() : Lambda(gelu) {}
SiLU::SiLU() : Lambda(silu) {}
Sigmoid::Sigmoid() : Lambda(sigmoid) {}
Tanh::Tanh() : Lambda(tanh) {}

LeakyReLU::LeakyReLU(double negative_slope)
    : Lambda([=](const Tensor& x) { return leaky_relu(x, negative_slope); },
             fmt::format("negative_slope={}", negative_slope)),
      negative_slope_(negative_slope) {}

ELU::ELU(double alpha) : Lambda([=](const Tensor& x) { return elu(x, alpha); }, fmt::format("alpha={}", alpha)) {}

Softmax::Softmax(std::int64_t axis)
    : Lambda([=](const Tensor& x) { return softmax(x, axis); }, fmt::format("axis={}", axis)) {}

LogSoftmax::LogSoftmax(std::int64_t axis)
    : Lambda([=](const Tensor& x) { return log_softmax(x, axis); }, fmt::format("axis={}", axis)) {}

PReLU::PReLU(std::int64_t num_parameters, double init, const LayerOptions& layer)
    : weight(register_parameter("weight", full({checked_positive("PReLU", "num_parameters", num_parameters)}, init,
                                               checked_dtype("PReLU", layer)))) {}

Tensor PReLU::forward(const Tensor& x) { return prelu(x, weight); }

std::string PReLU::extra_repr() const { return fmt::format("num_parameters={}", weight.numel()); }

}  // namespace voxgrad
