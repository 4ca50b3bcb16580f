#include "loss/plain_class_loss.hpp"

#include <voxgrad/activation.hpp>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/compare.hpp>
#include <voxgrad/math.hpp>
#include <voxgrad/reduce.hpp>

#include "precision.hpp"

namespace voxgrad {
namespace {

// (1, C, 1, ...), for x of shape (N, C, ...).
Shape along_classes(const Tensor& x) {
  Shape shape(x.dim(), 1);
  shape[1] = x.size(1);
  return shape;
}

// A mask shaped like x, which is true at each voxel's own class.
Tensor truth_of(const Tensor& x, const Tensor& labels) {
  return labels.unsqueeze(1) == arange(x.size(1)).reshape(along_classes(x));
}

}  // namespace

Tensor plain_entropy_terms(const kernels::Entropy& entropy, const Tensor& x, const Tensor& labels) {
  const Tensor wide = x.to(working_dtype(x.dtype()));
  const Tensor log_p = entropy.from_logits ? log_softmax(wide, 1) : wide;
  const Tensor weight = tensor(entropy.weight).to(wide.dtype()).reshape(along_classes(x));
  const Tensor truth = truth_of(x, labels);
  const Tensor label_log_p = sum(where(truth, log_p, 0), 1);
  Tensor terms = -label_log_p * sum(where(truth, weight, 0), 1) * (1 - entropy.smoothing);
  if (entropy.gamma != 0) {
    constexpr double least_miss = 1e-15;  // a power has no finite slope at 0
    terms = terms * pow(clamp(1 - exp(label_log_p), least_miss), entropy.gamma);
  }
  if (entropy.smoothing != 0) terms = terms - entropy.smoothing * mean(weight * log_p, 1);
  return where(labels == entropy.ignored, 0, terms);
}

// A mean divides by the weights of the labels that count.
Tensor plain_entropy_loss(const kernels::Entropy& entropy, const Tensor& x, const Tensor& labels, Reduction reduction) {
  Tensor terms = plain_entropy_terms(entropy, x, labels);
  if (reduction != Reduction::Mean) return reduction == Reduction::Sum ? sum(terms) : terms;
  const Tensor weight = tensor(entropy.weight).to(terms.dtype()).reshape(along_classes(x));
  const Tensor counted = sum(where(truth_of(x, labels) & (labels != entropy.ignored).unsqueeze(1), weight, 0));
  return where(counted == 0, 0, sum(terms) / counted);
}

Tensor plain_dice_loss(const Tensor& logits, const Tensor& labels, const DiceLossOptions& options) {
  const Tensor counted = (labels != options.ignore_index).unsqueeze(1);
  const Tensor p = where(counted, softmax(logits.to(working_dtype(logits.dtype())), 1), 0);
  const Tensor truth = truth_of(logits, labels) & counted;
  const auto add_up = [&](const Tensor& x) {  // to (1, C), or to (N, C)
    return sum(x.reshape({x.size(0), x.size(1), -1}), options.batch ? Axes{0, 2} : Axes{2}).reshape({-1, x.size(1)});
  };
  const Tensor above = 2 * add_up(where(truth, p, 0)) + options.smooth;
  const Tensor below = add_up(p + truth) + options.smooth;
  const Tensor is_absent = below == 0;  // nothing to find, and nothing found
  const Tensor dice = where(is_absent, 1, above / where(is_absent, 1, below));
  return 1 - mean(dice.slice(1, options.include_background ? 0 : 1, logits.size(1)));
}

}  // namespace voxgrad
