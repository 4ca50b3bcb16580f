#include <algorithm>
#include <cmath>
#include <limits>
#include <voxgrad/activation.hpp>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/compare.hpp>
#include <voxgrad/matmul.hpp>
#include <voxgrad/rearrange.hpp>
#include <voxgrad/reduce.hpp>

#include "layout.hpp"
#include "masked_attention.hpp"
#include "operators/operator.hpp"
#include "trace.hpp"

namespace voxgrad::onnx_bridge {
namespace {

// (N, L, heads * E) as (N, heads, L, E). A tensor of four axes is like that already.
Tensor by_heads(const Tensor& x, std::int64_t heads) {
  if (x.dim() == 4) return x;
  if (x.dim() != 3 || heads < 1) fail("expected 4 axes, or 3 and a number of heads, but got {}", to_string(x.shape()));
  return x.reshape({x.size(0), x.size(1), heads, x.size(2) / heads}).transpose(1, 2);
}

// Keys past the end of a mask are hidden.
Tensor whole_mask(Tensor mask, std::int64_t keys) {
  constexpr double hidden = -std::numeric_limits<double>::infinity();
  if (mask.dtype() == DType::Bool) mask = where(mask, zeros({}), hidden);
  if (mask.dim() > 0 && mask.size(-1) > 1 && mask.size(-1) < keys)
    mask = pad(mask, {0, keys - mask.size(-1)}, {.value = hidden});
  return mask;
}

Function build_attention(NodeReader& node) {
  if (node.has_input(4) || node.has_input(5) || node.has_input(6)) node.refuse("a cache of keys and values");
  if (node.number("softcap", 0) != 0) node.refuse("softcap");
  if (node.integer("softmax_precision", 1) != 1) node.refuse("softmax_precision");
  node.integer("qk_matmul_output_mode", 0);  // it concerns only a further output
  const std::int64_t query_heads = node.integer("q_num_heads", 0);
  const std::int64_t key_heads = node.integer("kv_num_heads", 0);
  AttentionOptions options = {.is_causal = node.flag("is_causal")};
  if (const double scale = node.number("scale", NAN); !std::isnan(scale)) options.scale = scale;
  return [=](const Inputs& in) {
    const Tensor query = by_heads(in[0], query_heads);
    // Several heads of the query may share one of the keys and the values.
    const auto shared = [&](const Tensor& given) {
      const Tensor x = by_heads(given, key_heads);
      const std::int64_t group = query.size(1) / std::max<std::int64_t>(x.size(1), 1);
      return group == 1 ? x : flatten(x.unsqueeze(2).expand({-1, -1, group, -1, -1}), 1, 2);
    };
    const Tensor key = shared(in[1]);
    AttentionOptions own = options;
    if (in.has(3)) own.attn_mask = whole_mask(in[3], key.size(2));
    const Tensor y = masked_attention(query, key, shared(in[2]), {}, own);
    return in[0].dim() == 4 ? y : flatten(y.transpose(1, 2), 2, 3);
  };
}

// Attention as exporters write it, in the nodes that model/matrix_fusion.cpp has merged. Only the products and the
// softmax are always there.
//
//   scores = query key^T * factor + bias + second_bias
//   scores = reshape(reshape(scores, by_window) + window_mask, again)      as in a Swin network's shifted windows
//   y = softmax(scores) value
struct ExportedAttention {
  enum Input : std::uint8_t { Query, Key, Value, Factor, Bias, SecondBias, ByWindow, WindowMask, Again };

  Outputs operator()(const Inputs& in) const {
    const Tensor y = Trace::is_on() ? Tensor() : as_one_op(in);
    return y.defined() ? y : step_by_step(in);
  }

  Tensor scaled(const Tensor& x, const Inputs& in) const {
    return !in.has(Factor) ? x : divides ? x / in[Factor] : x * in[Factor];
  }

  Tensor reshaped(const Tensor& x, const Shape& shape) const {
    return x.reshape(allows_zero ? shape : with_copied_sizes(shape, x));
  }

  Tensor product(const Tensor& a, const Tensor& b) const {
    if (!has_einsum || a.dim() < 2 || b.dim() < 2) return matmul(a, b);
    // An Einsum also broadcasts the axis that it sums over.
    return matmul(b.size(-2) == 1 ? sum(a, -1, /*keepdim=*/true) : a,
                  a.size(-1) == 1 ? sum(b, -2, /*keepdim=*/true) : b);
  }

  Tensor step_by_step(const Inputs& in) const {
    Tensor scores = scaled(product(in[Query], turns_keys ? in[Key].transpose(-1, -2) : in[Key]), in);
    for (const Input i : {Bias, SecondBias}) scores = in.has(i) ? scores + in[i] : scores;
    if (in.has(ByWindow)) {
      scores = reshaped(scores, in.integers(ByWindow));
      scores = reshaped(in.has(WindowMask) ? scores + in[WindowMask] : scores, in.integers(Again));
    }
    return product(softmax(scores, axis), in[Value]);
  }

  // Only the shapes tell whether the nodes make attention. The result is undefined if they do not.
  Tensor as_one_op(const Inputs& in) const {
    const std::int64_t rank = in[Query].dim();
    if (rank < 2 || in[Key].dim() != rank || in[Value].dim() != rank || (axis != -1 && axis != rank - 1)) return {};
    const Tensor key = turns_keys ? in[Key] : in[Key].transpose(-1, -2);
    const auto has_batch_of_query = [&](const Tensor& x) {
      return std::equal(x.shape().begin(), x.shape().end() - 2, in[Query].shape().begin());
    };
    if (!has_batch_of_query(key) || !has_batch_of_query(in[Value])) return {};
    if (key.size(-1) != in[Query].size(-1) || key.size(-2) != in[Value].size(-2)) return {};

    Shape scores = in[Query].shape();
    scores.back() = 1;
    if (in.has(Factor) && !fits(in[Factor], scores)) return {};
    scores.back() = key.size(-2);
    Shape by_window = scores;
    if (in.has(ByWindow)) {
      const Tensor stand_in = zeros({}).expand(scores);  // which takes no memory, and nor do its reshapes
      const Tensor windows = reshaped(stand_in, in.integers(ByWindow));
      by_window = windows.shape();
      const bool keeps_matrices = windows.dim() >= 2 && std::equal(scores.end() - 2, scores.end(), by_window.end() - 2);
      if (!keeps_matrices || (in.has(WindowMask) && !fits(in[WindowMask], by_window))) return {};
      if (reshaped(windows, in.integers(Again)).shape() != scores) return {};
    }

    // A bias lines up under both shapes if it varies only along the last axes, on which they agree.
    const auto differ = std::mismatch(scores.rbegin(), scores.rend(), by_window.rbegin(), by_window.rend()).first;
    Shape agreed = scores;
    std::fill(agreed.begin(), agreed.begin() + (scores.rend() - differ), 1);
    std::vector<Tensor> masks;
    for (const Input i : {Bias, SecondBias}) {
      if (!in.has(i)) continue;
      if (!fits(in[i], agreed) || in[i].dim() > std::ssize(by_window)) return {};
      masks.push_back(in[i]);
    }
    if (in.has(WindowMask)) masks.push_back(in[WindowMask]);

    const auto in_batch = [](const Tensor& x, Shape shape) {
      std::copy(x.shape().end() - 2, x.shape().end(), shape.end() - 2);
      return shape == x.shape() ? x : x.reshape(shape);
    };
    const bool is_constant = in.has(Factor) && in[Factor].numel() == 1 && !in[Factor].requires_grad();
    const double constant = is_constant ? in[Factor].item() : 1;
    const Tensor query = is_constant ? in[Query] : scaled(in[Query], in);
    const Tensor y =
        masked_attention(in_batch(query, by_window), in_batch(key, by_window), in_batch(in[Value], by_window), masks,
                         {.scale = divides ? 1 / constant : constant});
    return in_batch(y, scores);
  }

  // Whether x is floats that broadcast to `shape`.
  static bool fits(const Tensor& x, const Shape& shape) {
    const auto broadcasts = [](std::int64_t own, std::int64_t size) { return own == 1 || own == size; };
    return is_floating_point(x.dtype()) && x.dim() <= std::ssize(shape) &&
           std::equal(x.shape().rbegin(), x.shape().rend(), shape.rbegin(), broadcasts);
  }

  bool turns_keys;  ///< the key is (..., S, E), and not transposed yet
  bool divides;     ///< by the factor
  bool allows_zero;
  bool has_einsum;
  std::int64_t axis;
};

Function build_exported_attention(NodeReader& node) {
  return ExportedAttention{node.flag("turns_keys"), node.flag("divides"), node.flag("allowzero"),
                           node.flag("has_einsum"), node.integer("axis", -1)};
}

}  // namespace

std::vector<Operator> attention_operators() {
  return {{"Attention", "XXXxsss", build_attention}, {"ExportedAttention", "|XXXxxxsxs", build_exported_attention}};
}

}  // namespace voxgrad::onnx_bridge
