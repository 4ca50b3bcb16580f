// The two ops that a transformer needs beyond `linear`. Both are built from other ops, and so need no hooks.
#include <algorithm>
#include <cmath>
#include <limits>
#include <voxgrad/activation.hpp>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/attention.hpp>
#include <voxgrad/compare.hpp>
#include <voxgrad/dropout.hpp>
#include <voxgrad/math.hpp>
#include <voxgrad/matmul.hpp>
#include <voxgrad/normalization.hpp>
#include <voxgrad/reduce.hpp>

#include "checks.hpp"
#include "layout.hpp"

namespace voxgrad {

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

  Shape axes = logical_order(x.dim());
  axes.erase(axes.begin(), axes.end() - count);
  const Tensor wide = x.to(working_dtype(x.dtype()));
  const Tensor centred = wide - mean(wide, axes, /*keepdim=*/true);
  Tensor y = centred / sqrt(mean(pow(centred, 2), axes, /*keepdim=*/true) + eps);
  if (weight.defined()) y = y * weight;
  if (bias.defined()) y = y + bias;
  return y.to(x.dtype());
}

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options) {
  constexpr const char* op = "scaled_dot_product_attention";
  check_floating(op, "query", query);
  check_floating(op, "key", key);
  check_floating(op, "value", value);
  if (std::min({query.dim(), key.dim(), value.dim()}) < 2 || query.size(-1) != key.size(-1) ||
      key.size(-2) != value.size(-2)) {
    fail("{}: expected a query (..., L, E), a key (..., S, E) and a value (..., S, V), but got {}, {} and {}", op,
         to_string(query.shape()), to_string(key.shape()), to_string(value.shape()));
  }
  const Tensor& mask = options.attn_mask;
  if (mask.defined() && options.is_causal) fail("{}: expected attn_mask or is_causal, but got both", op);

  const double scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(query.size(-1))));
  Tensor scores = matmul(query * scale, key.transpose(-1, -2)).to(working_dtype(query.dtype()));
  Tensor allowed;
  if (options.is_causal) allowed = arange(key.size(-2)) <= arange(query.size(-2)).unsqueeze(1);
  if (mask.defined()) {
    broadcast_view(op, mask, scores.shape());
    if (mask.dtype() != DType::Bool) check_floating(op, "attn_mask, unless it is bool,", mask);
    allowed = mask.dtype() == DType::Bool ? mask : mask != -std::numeric_limits<double>::infinity();
    if (mask.dtype() != DType::Bool) scores = scores + where(allowed, mask, 0);
  }
  // A very low score does what minus infinity would, and leaves no NaN where a whole row is masked.
  constexpr double lowest = std::numeric_limits<float>::lowest();
  const Tensor weights =
      allowed.defined() ? where(allowed, softmax(where(allowed, scores, lowest), -1), 0) : softmax(scores, -1);
  return matmul(dropout(weights, options.dropout_p).to(value.dtype()), value);
}

}  // namespace voxgrad
