#pragma once
#include <optional>
#include <voxgrad/tensor.hpp>

namespace voxgrad {

struct AttentionOptions {
  Tensor attn_mask = {};   ///< broadcast to (..., L, S): Bool, and true where a query may look; or added to the scores
  double dropout_p = 0;    ///< drops attention weights, in any mode: pass 0 outside training
  bool is_causal = false;  ///< query i looks only at keys 0 to i
  std::optional<double> scale = {};  ///< multiplies the scores; 1 / sqrt(E) if not given
};

/// softmax(scale * query key^T) value, for a query (..., L, E), a key (..., S, E) and a value (..., S, V).
/// The result is (..., L, V). A query that may look at no key gives zeros.
/// The scores are float32 or float64, and the memory that it takes grows with L + S, and not with L * S.
Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options = {});

}  // namespace voxgrad
