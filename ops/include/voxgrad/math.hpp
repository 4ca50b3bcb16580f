// Functions of each element of a tensor. They take floats, except where they say otherwise.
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
/// Of an angle in radians.
Tensor sin(const Tensor& x);
Tensor cos(const Tensor& x);
/// Down to a whole number, for any dtype. The gradient is 0.
Tensor floor(const Tensor& x);
/// To the nearest whole number, and from a half to the even one, for any dtype. The gradient is 0.
Tensor round(const Tensor& x);
/// |x|, for any dtype. The gradient at 0 is 0.
Tensor abs(const Tensor& x);
/// x held within [min, max]; `{}` leaves a side open. The gradient passes where min <= x <= max.
/// Whole numbers keep their dtype, unless a bound has a fraction: then they give float32.
Tensor clamp(const Tensor& x, std::optional<double> min, std::optional<double> max = {});

}  // namespace voxgrad
