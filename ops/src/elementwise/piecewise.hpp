#pragma once
#include <voxgrad/tensor.hpp>

#include "kernels/formula.hpp"

namespace voxgrad {

/// formula(x, dy, a, b), recorded: the gradient of a function that is made of straight pieces, such as ReLU. The
/// formula scales dy by the slope of the piece that x lies on, and `a` and `b` are its settings. Unless a tape is
/// recording, it may overwrite a dy that nothing else holds.
Tensor times_slope(kernels::Formula formula, const Tensor& x, const Tensor& dy, double a = 0, double b = 0);

}  // namespace voxgrad
