// Losses that compare each voxel's classes with its label.
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/loss.hpp>

#include "arguments/labels.hpp"
#include "checks.hpp"
#include "hook_ops.hpp"
#include "kernels/classes.hpp"
#include "loss/plain_class_loss.hpp"
#include "op_descriptor.hpp"
#include "trace.hpp"

namespace voxgrad {
namespace {

// Other libraries' losses take labels with a channel axis, so that is a likely mistake.
const char* advice_on_labels(const Tensor& logits, const Tensor& labels) {
  if (labels.dim() != logits.dim()) return "";
  if (labels.size(1) == 1) return "; drop their channel axis with squeeze(1)";
  return labels.shape() == logits.shape() ? "; turn one-hot labels into class numbers with argmax(labels, 1)" : "";
}

// Returns the labels as Int32.
Tensor check_logits_and_labels(std::string_view op, const Tensor& logits, const Tensor& labels,
                               std::int64_t ignore_index) {
  check_floating(op, "the first argument, the logits,", logits);
  check_defined(op, "labels", labels);
  if (logits.dim() < 2 || logits.size(1) == 0) {
    fail("{}: expected logits (N, C, ...) with at least one class, but got {}", op, to_string(logits.shape()));
  }
  Shape expected = logits.shape();
  expected.erase(expected.begin() + 1);
  if (labels.shape() != expected) {
    fail("{}: logits {} need labels {}, but they are {}{}", op, to_string(logits.shape()), to_string(expected),
         to_string(labels.shape()), advice_on_labels(logits, labels));
  }
  return checked_labels(op, labels, logits.size(1), ignore_index);
}

std::vector<double> class_weights(std::string_view op, const Tensor& weight, const Tensor& logits) {
  if (!weight.defined()) return std::vector<double>(logits.size(1), 1);
  check_shape(op, "weight, with one number for each class,", weight, {logits.size(1)});
  if (weight.requires_grad()) fail("{}: weight must be a constant, but it requires a gradient; detach() it", op);
  return weight.to_vector<double>();
}

// For plain cross-entropy a voxel's term is -log p[label], and dlogits[c] = p[c] - (1 if c is the label).
Tensor entropy_loss(const OpDescriptor& op, const Tensor& logits, const Tensor& labels, const Tensor& weight,
                    kernels::Entropy entropy, Reduction reduction) {
  const Tensor classes = check_logits_and_labels(op, logits, labels, entropy.ignored);
  entropy.weight = class_weights(op, weight, logits);
  if (Trace::is_on()) return plain_entropy_loss(entropy, logits, classes, reduction);  // for an export

  const OpScope scope(op);
  Tensor total = empty({}, working_dtype(logits.dtype()));
  const auto [terms, sum, counted] = kernels::entropy_terms(entropy, logits, classes, reduction == Reduction::None);
  const double scale = reduction != Reduction::Mean ? 1 : counted == 0 ? 0 : 1 / counted;
  const Tensor y = reduction == Reduction::None ? terms : total.fill_(sum * scale);
  return record(op, {logits, labels}, y, {.saved = {logits, classes}}, [entropy, scale](Backward& back) {
    const Tensor dterms = (back.dy() * scale).expand(back.saved(1).shape());
    if (!back.is_recorded()) return back.give(0, kernels::entropy_grad(entropy, back.saved(0), back.saved(1), dterms));
    const auto plain = [&](const Tensor& x) { return plain_entropy_terms(entropy, x, back.saved(1)); };
    back.give(0, recorded_gradient(plain, back.saved(0), dterms));
  });
}

}  // namespace

Tensor cross_entropy(const Tensor& logits, const Tensor& labels, const CrossEntropyOptions& options) {
  static constexpr OpDescriptor op = {"cross_entropy", Batch::ClassLoss};
  check_fraction(op, "label_smoothing", options.label_smoothing);
  return entropy_loss(op, logits, labels, options.weight,
                      {.ignored = options.ignore_index, .smoothing = options.label_smoothing}, options.reduction);
}

Tensor nll_loss(const Tensor& log_probabilities, const Tensor& labels, const NllLossOptions& options) {
  static constexpr OpDescriptor op = {"nll_loss", Batch::ClassLoss};
  return entropy_loss(op, log_probabilities, labels, options.weight,
                      {.ignored = options.ignore_index, .from_logits = false}, options.reduction);
}

Tensor focal_loss(const Tensor& logits, const Tensor& labels, const FocalLossOptions& options) {
  static constexpr OpDescriptor op = {"focal_loss", Batch::ClassLoss};
  if (!(options.gamma >= 0)) fail("focal_loss: gamma must be at least 0, but is {}", options.gamma);
  return entropy_loss(op, logits, labels, options.weight, {.ignored = options.ignore_index, .gamma = options.gamma},
                      options.reduction);
}

// Each class has two sums over the voxels: overlap = sum(p truth), and total = sum(p + truth).
// y = 1 - mean(dice), where dice = (2 overlap + smooth) / (total + smooth).
// So, per class in the mean, doverlap = -2 / (total + smooth), and dtotal = dice / (total + smooth).
Tensor dice_loss(const Tensor& logits, const Tensor& labels, const DiceLossOptions& options) {
  static constexpr OpDescriptor op = {.name = "dice_loss", .batch = Batch::Mixed, .advice = "give it {.batch = false}"};
  if (logits.defined() && logits.dim() >= 2 && logits.size(1) == 1) {
    fail(
        "dice_loss: a softmax needs at least 2 classes, but logits {} have 1; for a sigmoid's logits z, pass "
        "cat({{zeros_like(z), z}}, 1)",
        to_string(logits.shape()));
  }
  const Tensor classes = check_logits_and_labels(op, logits, labels, options.ignore_index);
  if (!(options.smooth >= 0)) fail("dice_loss: smooth must be at least 0, but is {}", options.smooth);

  if (!options.batch || Trace::is_on()) return plain_dice_loss(logits, classes, options);

  const OpScope scope(op);
  Tensor y = empty({}, working_dtype(logits.dtype()));
  const Tensor sums = kernels::dice_sums(logits, classes, options.ignore_index);
  const std::int64_t first = options.include_background ? 0 : 1;
  const auto count = static_cast<double>(logits.size(1) - first);
  std::vector<double> slopes(sums.numel());
  double loss = 0;
  for (std::int64_t c = first; c < logits.size(1); ++c) {
    const double below = sums.at({c, 1}) + options.smooth;
    if (below == 0) continue;  // nothing to find, and nothing found
    const double dice = (2 * sums.at({c, 0}) + options.smooth) / below;
    loss += (1 - dice) / count;
    slopes[2 * c] = -2 / (below * count);
    slopes[2 * c + 1] = dice / (below * count);
  }
  const auto hook = [slopes, options](Backward& back) {
    const auto plain = [&](const Tensor& x) { return plain_dice_loss(x, back.saved(1), options); };
    if (back.is_recorded()) return back.give(0, recorded_gradient(plain, back.saved(0), back.dy()));
    const Tensor dsums = tensor(slopes) * back.dy().item();
    back.give(0, kernels::dice_sums_grad(back.saved(0), back.saved(1), options.ignore_index, dsums));
  };
  return record(op, {logits, labels}, y.fill_(loss), {.saved = {logits, classes}}, hook);
}

}  // namespace voxgrad
