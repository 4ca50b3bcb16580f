#include <array>
#include <voxgrad/attention_layers.hpp>
#include <voxgrad/compare.hpp>
#include <voxgrad/init.hpp>
#include <voxgrad/matmul.hpp>
#include <voxgrad/rearrange.hpp>

#include "builtin/layer_setup.hpp"
#include "checks.hpp"
#include "masked_attention.hpp"
#include "module_call.hpp"

namespace voxgrad {
namespace {

constexpr const char* multihead = "MultiheadAttention";

// The layer's Bool masks are true where a query may not look, and the op's where it may.
Tensor for_the_op(const char* role, const Tensor& mask) {
  if (mask.dtype() == DType::Bool) return ~mask;
  check_floating(multihead, fmt::format("{}, unless it is bool,", role), mask);
  return mask;
}

// The masks that were given, each in a shape that broadcasts to `scores`, (N, heads, L, S).
std::vector<Tensor> lined_up(const AttentionMasks& masks, const Shape& scores, bool is_batched) {
  const auto [batch, heads, queries, keys] = std::array{scores[0], scores[1], scores[2], scores[3]};
  std::vector<Tensor> all;
  if (const Tensor& mask = masks.key_padding_mask; mask.defined()) {
    check_shape(multihead, "key_padding_mask", mask, is_batched ? Shape{batch, keys} : Shape{keys});
    all.push_back(for_the_op("key_padding_mask", mask).unsqueeze(-2).unsqueeze(-2));
  }
  if (const Tensor& mask = masks.attn_mask; mask.defined()) {
    const bool is_shared = mask.dim() <= 2;
    check_shape(multihead, "attn_mask", mask, is_shared ? Shape{queries, keys} : Shape{batch * heads, queries, keys});
    all.push_back(for_the_op("attn_mask", is_shared ? mask : mask.reshape(scores)));
  }
  return all;
}

}  // namespace

MultiheadAttention::MultiheadAttention(std::int64_t embed_dim, std::int64_t num_heads,
                                       const MultiheadAttentionOptions& options, const LayerOptions& layer)
    : out_proj(add("out_proj", Linear(checked_positive(multihead, "embed_dim", embed_dim), embed_dim, layer))),
      num_heads_(checked_positive(multihead, "num_heads", num_heads)),
      options_(options) {
  if (embed_dim % num_heads != 0)
    fail("{}: embed_dim must be a multiple of num_heads, but they are {} and {}", multihead, embed_dim, num_heads);
  if (!(options.dropout >= 0 && options.dropout <= 1))
    fail("{}: dropout must be from 0 to 1, but is {}", multihead, options.dropout);
  const std::int64_t kdim = checked_positive(multihead, "kdim", options.kdim.value_or(embed_dim));
  const std::int64_t vdim = checked_positive(multihead, "vdim", options.vdim.value_or(embed_dim));
  const auto new_weight = [&](const char* name, const Shape& shape) {
    const Tensor weight = empty(shape, layer.dtype);
    init::xavier_uniform_(weight, 1, generator_of(layer));
    return weight.set_requires_grad().set_name(name);
  };
  if (kdim == embed_dim && vdim == embed_dim) {
    in_proj_weight = new_weight("in_proj_weight", {3 * embed_dim, embed_dim});
  } else {
    q_proj_weight = new_weight("q_proj_weight", {embed_dim, embed_dim});
    k_proj_weight = new_weight("k_proj_weight", {embed_dim, kdim});
    v_proj_weight = new_weight("v_proj_weight", {embed_dim, vdim});
  }
  if (!layer.bias) return;
  in_proj_bias = zeros({3 * embed_dim}, layer.dtype).set_requires_grad().set_name("in_proj_bias");
  init::zeros_(out_proj.bias);
}

Tensor MultiheadAttention::forward(const Tensor& query, const Tensor& key, const Tensor& value,
                                   const AttentionMasks& masks) {
  check_floating(multihead, "query", query);
  check_floating(multihead, "key", key);
  check_floating(multihead, "value", value);
  const std::vector<Tensor> weights =
      in_proj_weight.defined() ? chunk(in_proj_weight, 3) : std::vector{q_proj_weight, k_proj_weight, v_proj_weight};
  const std::vector<Tensor> biases = in_proj_bias.defined() ? chunk(in_proj_bias, 3) : std::vector<Tensor>(3);
  const auto refuse_shapes = [&] {
    fail(
        "{0}: expected a query ({1}, {3}), a key ({2}, {4}) and a value ({2}, {5}), as batch_first is {6}, or all "
        "three without N, but got {7}, {8} and {9}",
        multihead, options_.batch_first ? "N, L" : "L, N", options_.batch_first ? "N, S" : "S, N", weights[0].size(1),
        weights[1].size(1), weights[2].size(1), options_.batch_first, to_string(query.shape()), to_string(key.shape()),
        to_string(value.shape()));
  };

  // From a sequence to (N, heads, L, E / heads).
  const bool is_batched = query.dim() == 3;
  const auto into_heads = [&](const Tensor& x, int part) {
    if (x.dim() != (is_batched ? 3 : 2) || x.size(-1) != weights[part].size(1)) refuse_shapes();
    const Tensor batch = !is_batched ? x.unsqueeze(0) : options_.batch_first ? x : x.transpose(0, 1);
    const Tensor y = linear(batch, weights[part], biases[part]);
    return y.reshape({y.size(0), y.size(1), num_heads_, y.size(2) / num_heads_}).transpose(1, 2);
  };
  const Tensor q = into_heads(query, 0);
  const Tensor k = into_heads(key, 1);
  const Tensor v = into_heads(value, 2);
  if (k.shape() != v.shape() || k.size(0) != q.size(0)) refuse_shapes();

  const Tensor heads =
      masked_attention(q, k, v, lined_up(masks, {q.size(0), num_heads_, q.size(2), k.size(2)}, is_batched),
                       {.dropout_p = is_training() ? options_.dropout : 0, .is_causal = masks.is_causal});
  const Tensor y = out_proj(flatten(heads.transpose(1, 2), 2));
  return !is_batched ? y.squeeze(0) : options_.batch_first ? y : y.transpose(0, 1);
}

Tensor MultiheadAttention::operator()(const Tensor& query, const Tensor& key, const Tensor& value,
                                      const AttentionMasks& masks) {
  return ModuleCall::run(*this, query, [&] { return forward(query, key, value, masks); });
}

std::string MultiheadAttention::extra_repr() const {
  std::string text = fmt::format("{}, {}", out_proj.weight.size(0), num_heads_);
  if (options_.dropout > 0) text += fmt::format(", dropout={}", options_.dropout);
  if (k_proj_weight.defined()) text += fmt::format(", kdim={}, vdim={}", k_proj_weight.size(1), v_proj_weight.size(1));
  return text + (options_.batch_first ? ", batch_first=true" : "");
}

}  // namespace voxgrad
