// Reductions. No axes means all of them; `keepdim` leaves each reduced axis in place, with size 1.
// Sums of float16 are float32, and so are the means, variances and norms that are made from them.
#pragma once
#include <cstdint>
#include <voxgrad/arguments.hpp>

namespace voxgrad {

/// Whole numbers and bools sum to int32, so `sum(a == b)` counts.
Tensor sum(const Tensor& x, const Axes& axes = {}, bool keepdim = false);
/// Whole numbers and bools give float32, so `mean(a == b)` is a share.
Tensor mean(const Tensor& x, const Axes& axes = {}, bool keepdim = false);

struct VarOptions {
  double correction = 1;  ///< the divisor is the count less this
  bool keepdim = false;
};

/// The variance: squared distances from the mean, summed and divided.
Tensor var(const Tensor& x, const Axes& axes = {}, const VarOptions& options = {});

/// The standard deviation: the root of `var`. Where it is 0, so is its gradient. Call it as `vg::std(x)`.
Tensor std(const Tensor& x, const Axes& axes = {}, const VarOptions& options = {});

/// The vector norm sum(|x|^p)^(1/p). Infinity gives the largest |x|, and 0 counts the elements that are not 0.
/// Where the norm is 0, so is its gradient.
Tensor norm(const Tensor& x, double p = 2, const Axes& axes = {}, bool keepdim = false);

/// The running sums along `axis`. Whole numbers and bools give int32.
Tensor cumsum(const Tensor& x, std::int64_t axis);

/// The largest element, or NaN if there is one. Ties share the gradient evenly.
Tensor amax(const Tensor& x, const Axes& axes = {}, bool keepdim = false);
/// The smallest, likewise.
Tensor amin(const Tensor& x, const Axes& axes = {}, bool keepdim = false);

/// The extremes along one axis, and where the first of each lies.
struct ValuesAndIndices {
  Tensor values = {};
  Tensor indices = {};  ///< Int32
};

/// `amax` of all elements.
Tensor max(const Tensor& x);
/// The gradient goes to the elements at `indices` alone.
ValuesAndIndices max(const Tensor& x, std::int64_t axis, bool keepdim = false);
/// `amin` of all elements.
Tensor min(const Tensor& x);
ValuesAndIndices min(const Tensor& x, std::int64_t axis, bool keepdim = false);

/// Where the first largest element lies along `axis`, as Int32; with no axis, among all elements in logical order.
Tensor argmax(const Tensor& x, OptionalAxis axis = {}, bool keepdim = false);
/// The same for the smallest.
Tensor argmin(const Tensor& x, OptionalAxis axis = {}, bool keepdim = false);

/// Their second argument is an axis. To compare with a number, call `maximum` or `minimum`.
void max(const Tensor& x, NoWholeNumber auto axis, bool keepdim = false) = delete;
void min(const Tensor& x, NoWholeNumber auto axis, bool keepdim = false) = delete;

}  // namespace voxgrad
