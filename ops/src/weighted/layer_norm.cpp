#include "kernels/layer_norm.hpp"

#include <algorithm>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/math.hpp>
#include <voxgrad/normalization.hpp>
#include <voxgrad/rearrange.hpp>
#include <voxgrad/reduce.hpp>

#include "checks.hpp"
#include "hook_ops.hpp"
#include "layout.hpp"
#include "op_descriptor.hpp"
#include "trace.hpp"

namespace voxgrad {
namespace {

constexpr OpDescriptor layer_norm_op = {"layer_norm", Batch::Dense, Window::AlongAxes};

// u = (x - mean) / sqrt(variance + eps), in plain ops.
Tensor standardize(const Tensor& x, const Shape& axes, double eps) {
  const Tensor wide = x.to(working_dtype(x.dtype()));
  const Tensor centred = wide - mean(wide, axes, /*keepdim=*/true);
  return centred / sqrt(mean(pow(centred, 2), axes, /*keepdim=*/true) + eps);
}

// y = u weight + bias, along the last axis.  dweight = sum(dy u);  dbias = sum(dy).
Tensor normalize_rows(const Tensor& x, const Tensor& weight, const Tensor& bias, double eps) {
  const OpScope scope(layer_norm_op);
  const auto [y, statistics] = kernels::layer_norm_output(x, weight, bias, eps);
  const RecordOptions kept = {.saved = {x, weight, statistics},
                              .settings = {{"axis", x.dim() - 1, false}, {"eps", eps, false}}};
  return record(layer_norm_op, {x, weight, bias}, y.to(x.dtype()), kept, [eps](Backward& back) {
    const Tensor& input = back.saved(0);
    const Tensor& factors = back.saved(1);
    if (!back.is_recorded()) {
      const kernels::LayerNormGrads grads =
          kernels::layer_norm_grads(input, factors, back.saved(2), back.dy(),
                                    {.input = back.needs(0), .weights = back.needs(1) || back.needs(2)});
      back.give(0, grads.dx);
      back.give(1, grads.dweight);
      return back.give(2, grads.dbias);
    }
    const auto u = [eps](const Tensor& rows) { return standardize(rows, {-1}, eps); };
    const Tensor dy = back.dy().to(working_dtype(input.dtype()));
    if (back.needs(0)) back.give(0, recorded_gradient(u, input, factors.defined() ? dy * factors.to(dy.dtype()) : dy));
    if (back.needs(1)) back.give(1, sum_to(dy * u(input), factors.shape()));
    if (back.needs(2)) back.give(2, sum_to(dy, {dy.size(-1)}));
  });
}

}  // namespace

Tensor layer_norm(const Tensor& x, const Shape& normalized_shape, const Tensor& weight, const Tensor& bias,
                  double eps) {
  check_floating("layer_norm", "input", x);
  const std::int64_t count = std::ssize(normalized_shape);
  if (count == 0 || count > x.dim() ||
      !std::equal(x.shape().end() - count, x.shape().end(), normalized_shape.begin())) {
    fail("layer_norm: the input must end in the one or more sizes {}, but is {}", to_string(normalized_shape),
         to_string(x.shape()));
  }
  if (weight.defined()) check_shape("layer_norm", "weight", weight, normalized_shape);
  if (bias.defined()) check_shape("layer_norm", "bias", bias, normalized_shape);
  if (!(eps >= 0)) fail("layer_norm: eps must be at least 0, but is {}", eps);

  if (Trace::is_on()) {  // for an export
    Shape axes = logical_order(x.dim());
    axes.erase(axes.begin(), axes.end() - count);
    Tensor y = standardize(x, axes, eps);
    if (weight.defined()) y = y * weight;
    return (bias.defined() ? y + bias : y).to(x.dtype());
  }
  if (count == 1) return normalize_rows(x, weight, bias, eps);
  const auto as_rows = [&](const Tensor& t) { return t.defined() ? flatten(t, -count) : t; };
  return normalize_rows(as_rows(x), as_rows(weight), as_rows(bias), eps).reshape(x.shape());
}

}  // namespace voxgrad
