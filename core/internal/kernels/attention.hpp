// y = softmax(scale query key^T + masks) value, without ever holding all the scores.
#pragma once
#include <cstdint>
#include <optional>
#include <vector>
#include <voxgrad/tensor.hpp>

namespace voxgrad::kernels {

/// The tensors have any strides, and their leading axes broadcast to `batch`.
struct Attention {
  Shape batch = {};
  Tensor query = {};               ///< (..., L, E), in float32 or float64
  Tensor key = {};                 ///< (..., S, E), in the same dtype
  Tensor value = {};               ///< (..., S, V), likewise
  std::vector<Tensor> masks = {};  ///< each broadcasts to (..., L, S): Bool, or floats that are added to the scores
  Tensor seeds = {};               ///< Int32 (batch..., L, 1), from which dropout is drawn; undefined without dropout
  double scale = 1;
  double dropout_p = 0;
  bool is_causal = false;
};

struct AttentionOutput {
  Tensor y = {};           ///< (batch..., L, V)
  Tensor statistics = {};  ///< (batch..., L, 2): each query's largest score, and its sum of e^(score - largest)
};

/// Each has the shape of its input.
struct AttentionGrads {
  Tensor dquery = {};
  Tensor dkey = {};
  Tensor dvalue = {};
  Tensor dmask = {};
};

AttentionOutput attention_output(const Attention& attention);

/// `dmask` is that of mask number `trained_mask`, if one is given.
AttentionGrads attention_grads(const Attention& attention, const AttentionOutput& output, const Tensor& dy,
                               std::optional<std::size_t> trained_mask);

/// What dropout multiplies the weights by: (batch..., L, S).
Tensor attention_dropout(const Attention& attention);

}  // namespace voxgrad::kernels
