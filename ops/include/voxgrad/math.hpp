// Functions of each element of a float tensor.
#pragma once
#include <optional>
#include <voxgrad/tensor.hpp>

namespace voxgrad {

/// e^x
Tensor exp(const Tensor& x);
/// The natural logarithm: -infinity at 0, and NaN below.
Tensor log(const Tensor& x);
/// NaN below 0.
Tensor sqrt(const Tensor& x);
/// x^exponent. A negative x needs a whole exponent.
Tensor pow(const Tensor& x, double exponent);
/// |x|, whose gradient at 0 is 0.
Tensor abs(const Tensor& x);
/// x held within [min, max]; `{}` leaves a side open. The gradient passes where min <= x <= max.
Tensor clamp(const Tensor& x, std::optional<double> min, std::optional<double> max = {});

}  // namespace voxgrad
