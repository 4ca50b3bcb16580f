#include <voxgrad/compare.hpp>
#include <voxgrad/embedding.hpp>
#include <voxgrad/indexing.hpp>

#include "builtin/layer_setup.hpp"
#include "checks.hpp"

namespace voxgrad {

Embedding::Embedding(std::int64_t num_embeddings, std::int64_t embedding_dim, const EmbeddingOptions& options,
                     const LayerOptions& layer)
    : weight(register_parameter("weight", randn({checked_positive("Embedding", "num_embeddings", num_embeddings),
                                                 checked_positive("Embedding", "embedding_dim", embedding_dim)},
                                                checked_dtype("Embedding", layer), generator_of(layer)))) {
  if (!options.padding_idx) return;
  const std::int64_t row = *options.padding_idx;
  if (row < -num_embeddings || row >= num_embeddings)
    fail("Embedding: padding_idx must be one of the {} rows, but is {}", num_embeddings, row);
  padding_idx_ = row < 0 ? row + num_embeddings : row;
  weight.detach().select(0, row).fill_(0);
}

Tensor Embedding::forward(const Tensor& indices) {
  check_defined("Embedding", "input", indices);
  Shape shape = indices.shape();
  shape.push_back(weight.size(1));
  const Tensor rows = index_select(weight, 0, indices.reshape({indices.numel()})).reshape(shape);
  return padding_idx_ ? where(indices.unsqueeze(-1) == *padding_idx_, rows.detach(), rows) : rows;
}

std::string Embedding::extra_repr() const {
  const std::string padding = padding_idx_ ? fmt::format(", padding_idx={}", *padding_idx_) : "";
  return fmt::format("{}, {}{}", weight.size(0), weight.size(1), padding);
}

}  // namespace voxgrad
