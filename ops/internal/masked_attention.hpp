#pragma once
#include <vector>
#include <voxgrad/attention.hpp>

namespace voxgrad {

/// `scaled_dot_product_attention` with any number of masks, of which `options.attn_mask` is one more, and which may be
/// causal too. Masks that broadcast along different axes, such as a bias for each head and a mask for each window, are
/// never joined into one with all the scores.
Tensor masked_attention(const Tensor& query, const Tensor& key, const Tensor& value, std::vector<Tensor> masks,
                        const AttentionOptions& options);

}  // namespace voxgrad
