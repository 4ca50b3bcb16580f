#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <voxgrad/module.hpp>

namespace voxgrad {

struct EmbeddingOptions {
  std::optional<std::int64_t> padding_idx = {};  ///< a row that starts as zeros, and gets no gradient
};

/// A learned vector for each whole number, such as a class or a time step: (...) to (..., embedding_dim).
class Embedding : public Module {
 public:
  Embedding(std::int64_t num_embeddings, std::int64_t embedding_dim, const EmbeddingOptions& options = {},
            const LayerOptions& layer = {});
  Tensor forward(const Tensor& indices) override;
  std::string extra_repr() const override;

  Tensor& weight;  ///< (num_embeddings, embedding_dim), standard normal at first

 private:
  std::optional<std::int64_t> padding_idx_;
};

}  // namespace voxgrad
