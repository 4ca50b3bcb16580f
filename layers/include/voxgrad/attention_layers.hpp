#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <voxgrad/linear_layers.hpp>

namespace voxgrad {

struct MultiheadAttentionOptions {
  double dropout = 0;                     ///< drops attention weights, in training mode
  std::optional<std::int64_t> kdim = {};  ///< the features of a key; `embed_dim` if not given
  std::optional<std::int64_t> vdim = {};  ///< likewise for a value
  bool batch_first = false;               ///< sequences are (N, L, E), and not (L, N, E)
};

/// A mask of floats is added to the scores. A Bool mask is true where a query may *not* look, as in PyTorch's layer.
/// That is the opposite of `scaled_dot_product_attention`.
struct AttentionMasks {
  Tensor key_padding_mask = {};  ///< (N, S), or (S) without a batch
  Tensor attn_mask = {};         ///< (L, S), or (N * num_heads, L, S)
  bool is_causal = false;        ///< query i looks only at keys 0 to i
};

/// Projects queries, keys and values, lets each head attend with its share of the features, and projects the result.
class MultiheadAttention : public Module {
 public:
  MultiheadAttention(std::int64_t embed_dim, std::int64_t num_heads, const MultiheadAttentionOptions& options = {},
                     const LayerOptions& layer = {});

  /// L queries look at S keys and values. The result has the shape of `query`. All three may lack the batch axis.
  Tensor forward(const Tensor& query, const Tensor& key, const Tensor& value, const AttentionMasks& masks = {});
  /// Self-attention: `x` is all three.
  Tensor forward(const Tensor& x) override { return forward(x, x, x); }
  std::string extra_repr() const override;

  using Module::operator();
  /// Runs `forward` under this module's name. A forward hook gets the query as its input.
  Tensor operator()(const Tensor& query, const Tensor& key, const Tensor& value, const AttentionMasks& masks = {});

  Tensor& in_proj_weight = register_parameter("in_proj_weight", {});  ///< (3 E, E): for queries, keys and values
  /// If `kdim` or `vdim` differs from E, these three take its place: (E, E), (E, kdim) and (E, vdim).
  Tensor& q_proj_weight = register_parameter("q_proj_weight", {});
  Tensor& k_proj_weight = register_parameter("k_proj_weight", {});
  Tensor& v_proj_weight = register_parameter("v_proj_weight", {});
  Tensor& in_proj_bias = register_parameter("in_proj_bias", {});  ///< (3 E); undefined with `no_bias`
  Linear& out_proj;

 private:
  std::int64_t num_heads_;
  MultiheadAttentionOptions options_;
};

}  // namespace voxgrad
