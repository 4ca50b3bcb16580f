// Softmax, and the losses built on it. In the losses x is (N, C, ...), and labels are Int32 (N, ...), each either a
// class or `ignored`. Their gradients compute the softmax again, which is cheaper than keeping it.
// Half-precision inputs give float32 results.
#pragma once
#include <cstdint>
#include <optional>
#include <vector>
#include <voxgrad/tensor.hpp>

namespace voxgrad::kernels {

/// y goes into `into` if that is defined. It must then lie like x, without gaps.
Tensor softmax(const Tensor& x, std::int64_t axis, bool take_log, const Tensor& into = {});
Tensor softmax_grad(const Tensor& y, const Tensor& dy, std::int64_t axis, bool took_log);

/// A label that is neither in [0, classes) nor `ignored`, if there is one.
std::optional<std::int64_t> find_stray_label(const Tensor& labels, std::int64_t classes,
                                             std::optional<std::int64_t> ignored);

/// Cross-entropy and its relatives: see `simd::Entropy` for the formula.
struct Entropy {
  std::vector<double> weight = {};  ///< for each class
  std::int64_t ignored = 0;
  double gamma = 0;
  double smoothing = 0;
  bool from_logits = true;
};

struct EntropyTerms {
  Tensor terms = {};  ///< shaped like the labels; undefined unless asked for
  double sum = 0;
  double weight = 0;  ///< of all the labels that count
};

EntropyTerms entropy_terms(const Entropy& entropy, const Tensor& x, const Tensor& labels, bool wants_terms);
/// `dterms` is shaped like the labels.
Tensor entropy_grad(const Entropy& entropy, const Tensor& x, const Tensor& labels, const Tensor& dterms);

/// Float64 (C, 2): each class's sum(p * truth) and sum(p + truth), where p = softmax(x) and truth is 0 or 1.
Tensor dice_sums(const Tensor& x, const Tensor& labels, std::int64_t ignored);
Tensor dice_sums_grad(const Tensor& x, const Tensor& labels, std::int64_t ignored, const Tensor& dsums);

}  // namespace voxgrad::kernels
