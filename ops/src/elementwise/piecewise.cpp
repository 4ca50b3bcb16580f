#include "elementwise/piecewise.hpp"

#include "kernels/map.hpp"
#include "layout.hpp"
#include "op_descriptor.hpp"

namespace voxgrad {

// Scaling by a slope is its own gradient. A small change of x leaves the slope as it is, so x gets none.
Tensor times_slope(kernels::Formula formula, const Tensor& x, const Tensor& dy, double a, double b) {
  static constexpr OpDescriptor op = {"times_slope"};
  const Tensor into = is_grad_enabled() ? Tensor() : kernels::take_over(dy, x, memory_order(x));
  const Tensor dx = kernels::map(formula, dy.dtype(), {x, dy, a, b}, into);
  return record(op, {x, dy}, dx, {.saved = {x}}, [=](Backward& back) {
    if (back.needs(1)) back.give(1, times_slope(formula, back.saved(0), back.dy(), a, b));
  });
}

}  // namespace voxgrad
