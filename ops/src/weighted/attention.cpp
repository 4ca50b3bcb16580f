// y = p value, with the weights p = softmax(scale query key^T + masks). The kernel never holds all of p. The same
// formula in plain ops, which does, serves an export and second derivatives.
#include "kernels/attention.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <voxgrad/activation.hpp>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/compare.hpp>
#include <voxgrad/dropout.hpp>
#include <voxgrad/matmul.hpp>
#include <voxgrad/reduce.hpp>

#include "arguments/operands.hpp"
#include "checks.hpp"
#include "hook_ops.hpp"
#include "layout.hpp"
#include "masked_attention.hpp"
#include "op_descriptor.hpp"
#include "trace.hpp"

namespace voxgrad {
namespace {

constexpr OpDescriptor attention_op = {"scaled_dot_product_attention", Batch::Attention, Window::Everything};
constexpr std::int64_t first_mask = 3;  // among the inputs, after the query, the key and the value

Shape batch_axes(const Tensor& x) { return {x.shape().begin(), x.shape().end() - 2}; }

// p, before dropout.
Tensor plain_weights(const kernels::Attention& attention) {
  const Tensor& query = attention.query;
  Tensor scores = matmul(query * attention.scale, attention.key.transpose(-1, -2));
  Tensor allowed;
  if (attention.is_causal) allowed = arange(attention.key.size(-2)) <= arange(query.size(-2)).unsqueeze(1);
  for (const Tensor& mask : attention.masks) {
    const Tensor own = mask.dtype() == DType::Bool ? mask : mask != -std::numeric_limits<double>::infinity();
    if (mask.dtype() != DType::Bool) scores = scores + where(own, mask, 0).to(scores.dtype());
    allowed = allowed.defined() ? allowed & own : own;
  }
  if (!allowed.defined()) return softmax(scores, -1);
  // A row that hides every key would be NaN, so it gets finite scores.
  const Tensor flags = allowed.to(scores.dtype());
  const Tensor sees_any = (flags.dim() > 0 ? sum(flags, -1, /*keepdim=*/true) : flags) > 0;
  const Tensor visible = where(allowed, scores, -std::numeric_limits<double>::infinity());
  return where(allowed, softmax(where(sees_any, visible, 0), -1), 0);
}

// With dp = dy value^T, the scores get ds = p (dp - sum(p dp)), and so does each mask.
void give_recorded_attention_grads(const kernels::Attention& attention, Backward& back) {
  const Autocast off(DType::BFloat16, /*enabled=*/false);
  const Tensor p = plain_weights(attention);
  const Tensor kept = attention.seeds.defined() ? kernels::attention_dropout(attention) : Tensor();
  const auto dropped = [&](const Tensor& x) { return kept.defined() ? x * kept : x; };
  const Tensor dy = back.dy().to(p.dtype());
  const Tensor dp = dropped(matmul(dy, attention.value.transpose(-1, -2)));
  const Tensor ds = p * (dp - sum(p * dp, -1, /*keepdim=*/true));
  const auto give = [&](std::int64_t i, const Tensor& gradient) {
    back.give(i, sum_to(gradient, back.saved(i).shape()));
  };
  if (back.needs(0)) give(0, matmul(ds, attention.key) * attention.scale);
  if (back.needs(1)) give(1, matmul(ds.transpose(-1, -2), attention.query) * attention.scale);
  if (back.needs(2)) give(2, matmul(dropped(p).transpose(-1, -2), dy));
  for (std::int64_t i = first_mask; i < first_mask + std::ssize(attention.masks); ++i) {
    if (back.needs(i)) give(i, ds);
  }
}

// The kernel finds the gradient of one mask at a time. Few models train more.
void give_attention_grads(const kernels::Attention& attention, const kernels::AttentionOutput& output, Backward& back) {
  const Tensor dy = back.dy().to(output.y.dtype());
  kernels::AttentionGrads grads;
  for (std::int64_t i = 0; i < std::ssize(attention.masks); ++i) {
    if (!back.needs(first_mask + i)) continue;
    grads = kernels::attention_grads(attention, output, dy, i);
    back.give(first_mask + i, grads.dmask);
  }
  if (!grads.dquery.defined()) grads = kernels::attention_grads(attention, output, dy, std::nullopt);
  back.give(0, grads.dquery);
  back.give(1, grads.dkey);
  back.give(2, grads.dvalue);
}

// Backward keeps the inputs, y and two numbers for each query.
Tensor attend(kernels::Attention attention) {
  const OpScope scope(attention_op);
  if (attention.dropout_p > 0) {
    Shape queries = attention.batch;
    queries.insert(queries.end(), {attention.query.size(-2), 1});
    attention.seeds = randint(std::numeric_limits<std::int32_t>::max(), queries);
  }
  const kernels::AttentionOutput output = kernels::attention_output(attention);

  std::vector<Tensor> inputs = {attention.query, attention.key, attention.value};
  inputs.insert(inputs.end(), attention.masks.begin(), attention.masks.end());
  RecordOptions kept = {.saved = inputs, .settings = {{"is_causal", attention.is_causal, attention.is_causal}}};
  kept.saved.insert(kept.saved.end(), {output.y, output.statistics, attention.seeds});
  const auto hook = [count = std::ssize(inputs), scale = attention.scale, dropout_p = attention.dropout_p,
                     is_causal = attention.is_causal](Backward& back) {
    kernels::Attention saved = {.batch = batch_axes(back.dy()),
                                .query = back.saved(0),
                                .key = back.saved(1),
                                .value = back.saved(2),
                                .seeds = back.saved(count + 2),
                                .scale = scale,
                                .dropout_p = dropout_p,
                                .is_causal = is_causal};
    for (std::int64_t i = first_mask; i < count; ++i) saved.masks.push_back(back.saved(i));
    if (back.is_recorded()) return give_recorded_attention_grads(saved, back);
    give_attention_grads(saved, {back.saved(count), back.saved(count + 1)}, back);
  };
  return record(attention_op, inputs, output.y, std::move(kept), hook);
}

// Checks the arguments, and returns the leading axes of the result.
Shape checked_batch(const Tensor& query, const Tensor& key, const Tensor& value, const std::vector<Tensor>& masks) {
  check_floating(attention_op, "query", query);
  check_precision(attention_op, "key", key, query.dtype());
  check_floating(attention_op, "value", value);
  if (std::min({query.dim(), key.dim(), value.dim()}) < 2 || query.size(-1) != key.size(-1) ||
      key.size(-2) != value.size(-2)) {
    fail("{}: expected a query (..., L, E), a key (..., S, E) and a value (..., S, V), but got {}, {} and {}",
         attention_op.name, to_string(query.shape()), to_string(key.shape()), to_string(value.shape()));
  }
  const Shape batch = broadcast_shapes(attention_op, batch_axes(query), batch_axes(key));
  Shape scores = batch;
  scores.insert(scores.end(), {query.size(-2), key.size(-2)});
  for (const Tensor& mask : masks) {
    if (mask.dtype() != DType::Bool) check_floating(attention_op, "attn_mask, unless it is bool,", mask);
    broadcast_view(attention_op, mask, scores);
  }
  return broadcast_shapes(attention_op, batch, batch_axes(value));
}

}  // namespace

Tensor masked_attention(const Tensor& query, const Tensor& key, const Tensor& value, std::vector<Tensor> masks,
                        const AttentionOptions& options) {
  if (options.attn_mask.defined()) masks.push_back(options.attn_mask);
  const Shape batch = checked_batch(query, key, value, masks);
  const double p = options.dropout_p;
  if (!(p >= 0 && p <= 1)) fail("{}: dropout_p must be from 0 to 1, but is {}", attention_op.name, p);

  // Only the result is rounded to half precision: the exponential would magnify a score's rounding.
  const DType result = product_dtype(value.dtype(), value.dtype());
  const DType working = working_dtype(promoted(query.dtype(), value.dtype()));
  const auto features = static_cast<double>(std::max<std::int64_t>(query.size(-1), 1));
  const kernels::Attention attention = {.batch = batch,
                                        .query = query.to(working),
                                        .key = key.to(working),
                                        .value = value.to(working),
                                        .masks = std::move(masks),
                                        .scale = options.scale.value_or(1 / std::sqrt(features)),
                                        .dropout_p = p,
                                        .is_causal = options.is_causal};
  if (!Trace::is_on()) return attend(attention).to(result);
  const Autocast off(DType::BFloat16, /*enabled=*/false);
  return matmul(dropout(plain_weights(attention), p), attention.value).to(result);
}

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options) {
  if (options.attn_mask.defined() && options.is_causal)
    fail("{}: expected attn_mask or is_causal, but got both", attention_op.name);
  return masked_attention(query, key, value, {}, options);
}

}  // namespace voxgrad
