#include <algorithm>
#include <limits>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/compare.hpp>
#include <voxgrad/indexing.hpp>
#include <voxgrad/math.hpp>
#include <voxgrad/rearrange.hpp>
#include <voxgrad/reduce.hpp>

#include "layout.hpp"
#include "operators/operator.hpp"

namespace voxgrad::onnx_bridge {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

// Each of these keeps the reduced axes, with size 1.

Tensor sum_over(const Tensor& x, const Shape& axes) { return sum(x, axes, /*keepdim=*/true); }
Tensor mean_over(const Tensor& x, const Shape& axes) { return mean(x, axes, /*keepdim=*/true); }
Tensor sum_of_squares(const Tensor& x, const Shape& axes) { return sum_over(x * x, axes); }
Tensor l1_norm(const Tensor& x, const Shape& axes) { return sum_over(abs(x), axes); }
Tensor l2_norm(const Tensor& x, const Shape& axes) { return norm(x, 2, axes, /*keepdim=*/true); }

Tensor largest(const Tensor& x, const Shape& axes) {
  if (x.numel() > 0) return amax(x, axes, /*keepdim=*/true);
  return sum_over(x, axes) - (x.dtype() == DType::Bool ? 0 : infinity);
}

Tensor smallest(const Tensor& x, const Shape& axes) {
  return x.numel() > 0 ? amin(x, axes, /*keepdim=*/true) : sum_over(x, axes) + infinity;
}

Tensor log_of_sum(const Tensor& x, const Shape& axes) { return log(sum_over(x, axes)); }

// The largest element is taken out first, so that no power overflows.
Tensor log_of_sum_of_powers(const Tensor& x, const Shape& axes) {
  const Tensor top = largest(x.detach(), axes).to(x.dtype());
  const Tensor shift = where(abs(top) == infinity, 0, top);
  return log_of_sum(exp(x - shift), axes) + shift;
}

// The two halves of an axis are multiplied until one position is left.
Tensor product(const Tensor& x, const Shape& axes) {
  if (x.numel() == 0) return sum_over(x, axes) + 1;
  Tensor y = x;
  for (const std::int64_t axis : axes) {
    for (std::int64_t half = y.size(axis) / 2; half > 0; half = y.size(axis) / 2) {
      y = cat({y.slice(axis, 0, half) * y.slice(axis, half, 2 * half), y.slice(axis, 2 * half, INT64_MAX)}, axis);
    }
  }
  return y;
}

// The axes are an attribute in older opsets, and an input in newer ones. None means all, unless `noop_with_empty_axes`.
template <auto reduce>
Function build_reduction(NodeReader& node) {
  const bool keeps_axes = node.flag("keepdims", true);
  const bool none_is_none = node.flag("noop_with_empty_axes");
  return [=, attribute = node.integers_before_input("axes")](const Inputs& in) {
    const Tensor& x = in[0];
    Shape axes = axes_in(in.has(1) ? in.integers(1) : attribute, x.dim());
    if (axes.empty() && !none_is_none) axes = logical_order(x.dim());
    if (axes.empty()) return reduce(x.unsqueeze(0), {0}).squeeze(0).to(x.dtype());
    Tensor y = reduce(x, axes);
    std::ranges::sort(axes, std::greater());
    for (const std::int64_t axis : keeps_axes ? Shape() : axes) y = y.squeeze(axis);
    return y.to(x.dtype());
  };
}

template <auto find_first>
Function build_place_of_extreme(NodeReader& node) {
  const std::int64_t axis = node.integer("axis", 0);
  const bool keeps_axis = node.flag("keepdims", true);
  return [=, wants_last = node.flag("select_last_index")](const Inputs& in) {
    if (!wants_last) return find_first(in[0], axis, keeps_axis);
    return in[0].size(axis) - 1 - find_first(flip(in[0], axis), axis, keeps_axis);
  };
}

Function build_top_k(NodeReader& node) {
  node.flag("sorted");  // they always are
  return [axis = node.integer("axis", -1), wants_largest = node.flag("largest", true)](const Inputs& in) {
    const ValuesAndIndices top = topk(in[0], in.integer(1), axis, wants_largest);
    return Outputs{top.values, top.indices};
  };
}

// With `exclusive`, an element is not part of its own sum.
Function build_cumulative_sum(NodeReader& node) {
  return [excludes = node.flag("exclusive"), reverses = node.flag("reverse")](const Inputs& in) {
    const std::int64_t axis = in.integer(1);
    Tensor y = reverses ? flip(in[0], axis) : in[0];
    if (excludes) y = cat({zeros_like(y.slice(axis, 0, 1)), y.slice(axis, 0, -1)}, axis);
    y = cumsum(y, axis);
    return reverses ? flip(y, axis) : y;
  };
}

template <auto reduce>
Tensor global_pool(const Tensor& x) {
  if (x.dim() < 3) fail("expected an input (N, C, ...) with voxels, but got {}", to_string(x.shape()));
  const Shape axes = logical_order(x.dim());
  return reduce(x, {axes.begin() + 2, axes.end()});
}

}  // namespace

std::vector<Operator> reduction_operators() {
  return {{"ArgMax", "X", build_place_of_extreme<argmax>},
          {"ArgMin", "X", build_place_of_extreme<argmin>},
          {"CumSum", "XS", build_cumulative_sum},
          {"GlobalAveragePool", "X", plain<global_pool<mean_over>>},
          {"GlobalMaxPool", "X", plain<global_pool<largest>>},
          {"ReduceL1", "Xs", build_reduction<l1_norm>},
          {"ReduceL2", "Xs", build_reduction<l2_norm>},
          {"ReduceLogSum", "Xs", build_reduction<log_of_sum>},
          {"ReduceLogSumExp", "Xs", build_reduction<log_of_sum_of_powers>},
          {"ReduceMax", "Xs", build_reduction<largest>},
          {"ReduceMean", "Xs", build_reduction<mean_over>},
          {"ReduceMin", "Xs", build_reduction<smallest>},
          {"ReduceProd", "Xs", build_reduction<product>},
          {"ReduceSum", "Xs", build_reduction<sum_over>},
          {"ReduceSumSquare", "Xs", build_reduction<sum_of_squares>},
          {"TopK", "XS", build_top_k, 2}};
}

}  // namespace voxgrad::onnx_bridge
