#include <voxgrad/dropout.hpp>
#include <voxgrad/op_layers.hpp>

#include "checks.hpp"

namespace voxgrad {

Dropout::Dropout(double p) : p_(p) { check_fraction("Dropout", "p", p); }

std::string Dropout::extra_repr() const { return fmt::format("p={}", p_); }

Tensor Dropout::forward(const Tensor& x) { return dropout(x, p_, is_training()); }
Tensor Dropout3d::forward(const Tensor& x) { return dropout3d(x, p(), is_training()); }
Tensor Dropout2d::forward(const Tensor& x) { return dropout2d(x, p(), is_training()); }

}  // namespace voxgrad
