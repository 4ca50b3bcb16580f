// The two ops that a transformer needs beyond `linear`. Both are built from other ops, and so need no hooks.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <tuple>
#include <voxgrad/activation.hpp>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/attention.hpp>
#include <voxgrad/compare.hpp>
#include <voxgrad/dropout.hpp>
#include <voxgrad/math.hpp>
#include <voxgrad/matmul.hpp>
#include <voxgrad/normalization.hpp>
#include <voxgrad/rearrange.hpp>
#include <voxgrad/reduce.hpp>

#include "arguments/operands.hpp"
#include "checks.hpp"
#include "layout.hpp"
#include "recompute.hpp"
#include "trace.hpp"

namespace voxgrad {
namespace {

// Attention has a score for each of L queries and S keys. No query needs another's, so long sequences are taken a block
// of queries at a time. A block has about 2^18 scores, which fit in a core's cache. But it has at least 64 queries,
// because each block reads all the keys and values, and adds to their gradients.
constexpr std::int64_t scores_in_a_block = 1 << 18;
constexpr std::int64_t fewest_queries = 64;
// With blocks, training takes half as long again. So short sequences, such as a Swin network's windows, have none.
constexpr std::int64_t short_length = 8 * 8 * 8;

struct QueryBlock {
  std::int64_t first = 0;  // the place of its first query in the sequence
  bool is_causal = false;
  double dropout_p = 0;
};

// softmax(query key^T + mask) value. The inputs are those four, and the mask may be undefined.
Tensor attend(const std::vector<Tensor>& inputs, const QueryBlock& block, Generator& generator) {
  const auto& [query, key, value, mask] = std::tie(inputs[0], inputs[1], inputs[2], inputs[3]);
  const Autocast off(DType::BFloat16, /*enabled=*/false);  // the exponential would magnify a score's rounding
  Tensor scores = matmul(query, key.transpose(-1, -2));
  Tensor allowed;
  if (block.is_causal) allowed = arange(key.size(-2)) <= (arange(query.size(-2)) + block.first).unsqueeze(1);
  if (mask.defined()) {
    allowed = mask.dtype() == DType::Bool ? mask : mask != -std::numeric_limits<double>::infinity();
    if (mask.dtype() != DType::Bool) scores = scores + where(allowed, mask, 0);
  }
  // A very low score does what minus infinity would, and leaves no NaN where a whole row is masked.
  constexpr double lowest = std::numeric_limits<float>::lowest();
  const Tensor weights =
      allowed.defined() ? where(allowed, softmax(where(allowed, scores, lowest), -1), 0) : softmax(scores, -1);
  return matmul(dropout(weights, block.dropout_p, /*training=*/true, generator).to(value.dtype()), value);
}

// The same, but the tape keeps only the inputs. Backward works the weights out again, with the same draws for dropout.
Tensor attend_and_forget(const std::vector<Tensor>& inputs, const QueryBlock& block) {
  const auto first_run = [&] { return attend(inputs, block, default_generator()); };
  if (!is_grad_enabled()) return first_run();
  std::array<bool, 4> need_gradients = {};
  for (std::size_t i = 0; i < inputs.size(); ++i) need_gradients[i] = inputs[i].defined() && inputs[i].requires_grad();
  const auto second_run = [need_gradients, block, before = default_generator()](std::vector<Tensor> same) {
    for (std::size_t i = 0; i < same.size(); ++i) {
      if (same[i].defined()) same[i] = same[i].detach().set_requires_grad(need_gradients[i]);
    }
    Generator generator = before;
    attend(same, block, generator);
  };
  return record_without_saving(first_run, inputs, second_run, Rerun::Trusted);
}

// Checks the arguments, and returns the shape of the scores: (..., L, S).
Shape checked_scores(const Tensor& query, const Tensor& key, const Tensor& value, const AttentionOptions& options) {
  constexpr const char* op = "scaled_dot_product_attention";
  check_floating(op, "query", query);
  check_precision(op, "key", key, query.dtype());
  check_floating(op, "value", value);
  if (std::min({query.dim(), key.dim(), value.dim()}) < 2 || query.size(-1) != key.size(-1) ||
      key.size(-2) != value.size(-2)) {
    fail("{}: expected a query (..., L, E), a key (..., S, E) and a value (..., S, V), but got {}, {} and {}", op,
         to_string(query.shape()), to_string(key.shape()), to_string(value.shape()));
  }
  const auto batch_of = [](const Tensor& x) { return Shape(x.shape().begin(), x.shape().end() - 2); };
  Shape scores = broadcast_shapes(op, batch_of(query), batch_of(key));
  scores.insert(scores.end(), {query.size(-2), key.size(-2)});
  if (const Tensor& mask = options.attn_mask; mask.defined()) {
    if (options.is_causal) fail("{}: expected attn_mask or is_causal, but got both", op);
    if (mask.dtype() != DType::Bool) check_floating(op, "attn_mask, unless it is bool,", mask);
    broadcast_view(op, mask, scores);
  }
  return scores;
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
  const std::int64_t scores = count_elements(checked_scores(query, key, value, options));
  const DType dtype = product_dtype(value.dtype(), value.dtype());
  const auto widened = [](const Tensor& x) { return x.to(working_dtype(x.dtype())); };
  const Tensor q = widened(query) * options.scale.value_or(1 / std::sqrt(static_cast<double>(query.size(-1))));
  const Tensor k = widened(key);
  const Tensor v = widened(value);
  const Tensor& mask = options.attn_mask;
  QueryBlock block = {.is_causal = options.is_causal, .dropout_p = options.dropout_p};

  // An exported graph must work at any length, so it has no blocks.
  const auto [shorter, longer] = std::minmax({q.size(-2), k.size(-2)});
  const bool is_short = longer <= short_length || shorter <= fewest_queries || scores <= scores_in_a_block;
  if (is_short || Trace::is_on()) return attend({q, k, v, mask}, block, default_generator()).to(dtype);

  const std::int64_t size = std::max(fewest_queries, scores_in_a_block / (scores / q.size(-2)));
  const std::vector<Tensor> queries = split(q, size, -2);
  const bool mask_has_rows = mask.defined() && mask.dim() >= 2 && mask.size(-2) > 1;
  const std::vector<Tensor> masks = mask_has_rows ? split(mask, size, -2) : std::vector(queries.size(), mask);
  std::vector<Tensor> results;
  for (std::size_t i = 0; i < queries.size(); ++i, block.first += size)
    results.push_back(attend_and_forget({queries[i], k, v, masks[i]}, block));
  return cat(results, -2).to(dtype);
}

}  // namespace voxgrad
