#include "elementwise/piecewise.hpp"

#include <voxgrad/tape.hpp>

#include "kernels/map.hpp"

namespace voxgrad {

// Scaling by a slope is its own gradient. A small change of x leaves the slope as it is, so x gets none.
Tensor times_slope(kernels::Formula formula, const Tensor& x, const Tensor& dy, double a, double b) {
  const Tensor dx = kernels::map(formula, dy.dtype(), {x, dy, a, b});
  return record("times_slope", {x, dy}, dx, {.saved = {x}, .higher_order = true}, [=](Backward& back) {
    if (back.needs(1)) back.give(1, times_slope(formula, back.saved(0), back.dy(), a, b));
  });
}

}  // namespace voxgrad
