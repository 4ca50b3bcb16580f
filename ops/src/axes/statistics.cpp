// Reductions that are built from other ops, and running sums.
#include <cmath>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/compare.hpp>
#include <voxgrad/math.hpp>
#include <voxgrad/rearrange.hpp>
#include <voxgrad/reduce.hpp>

#include "checks.hpp"
#include "kernels/index.hpp"
#include "op_descriptor.hpp"

namespace voxgrad {
namespace {

// A root has an infinite slope at 0, which would make the gradient NaN. So zeros are led around it.
Tensor root(const Tensor& x, double degree) {
  const Tensor is_zero = x == 0;
  return where(is_zero, 0, pow(where(is_zero, 1, x), 1 / degree));
}

}  // namespace

Tensor std(const Tensor& x, const Axes& axes, const VarOptions& options) {
  check_floating("std", "input", x);
  return root(var(x.to(working_dtype(x.dtype())), axes, options), 2).to(summed_dtype(x.dtype()));
}

Tensor norm(const Tensor& x, double p, const Axes& axes, bool keepdim) {
  check_floating("norm", "input", x);
  if (std::isnan(p)) fail("norm: p must be a number, but is NaN");
  if (std::isinf(p)) return (p > 0 ? amax : amin)(abs(x), axes, keepdim);
  if (p == 0) return sum(x != 0, axes, keepdim).to(summed_dtype(x.dtype()));
  const Tensor wide = x.to(working_dtype(x.dtype()));
  return root(sum(pow(p == 2 ? wide : abs(wide), p), axes, keepdim), p).to(summed_dtype(x.dtype()));
}

// An element counts in its own sum and in all later ones, so dx is the running sum of dy from the other end.
Tensor cumsum(const Tensor& x, std::int64_t axis) {
  static constexpr OpDescriptor op = {"cumsum", Batch::AlongAxes, Window::AlongAxes};
  const OpScope scope(op);
  check_defined(op, "input", x);
  axis = checked_axis(op, axis, x.dim());
  const Tensor sums = x.dtype() == DType::Float64 ? x.detach().clone() : x.detach().to(DType::Float64);
  kernels::cumsum_in_place(sums, axis);
  if (!is_floating_point(x.dtype()) && x.numel() > 0 && max(abs(sums)).item() > INT32_MAX) {
    fail("cumsum: whole numbers sum to int32, which cannot hold {}; convert the input to float64",
         max(abs(sums)).item());
  }
  const Tensor y = sums.to(is_floating_point(x.dtype()) ? summed_dtype(x.dtype()) : DType::Int32);
  return record(op, {x}, y, {.settings = {{"axis", axis}}},
                [axis](Backward& back) { back.give(0, flip(cumsum(flip(back.dy(), axis), axis), axis)); });
}

}  // namespace voxgrad
