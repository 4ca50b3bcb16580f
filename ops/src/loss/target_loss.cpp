// Losses that compare each element with a target of its own.
#include <voxgrad/activation.hpp>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/compare.hpp>
#include <voxgrad/loss.hpp>
#include <voxgrad/reduce.hpp>

#include "arguments/operands.hpp"
#include "checks.hpp"
#include "elementwise/piecewise.hpp"
#include "hook_ops.hpp"
#include "kernels/map.hpp"
#include "op_descriptor.hpp"

namespace voxgrad {
namespace {

using kernels::Formula;
using kernels::map;

// Shapes that only broadcast are refused: (N, 1) against (N) would compare every sample with every target.
void check_target(std::string_view op, const Tensor& x, const Tensor& target) {
  check_floating(op, "input", x);
  check_shape(op, "target, like the input,", target, x.shape());
  if (is_floating_point(target.dtype())) check_precision(op, "target", target, x.dtype());
}

void check_factor(std::string_view op, const char* role, const Tensor& factor, const Tensor& x) {
  if (!factor.defined()) return;
  check_precision(op, role, factor, x.dtype());
  if (broadcast_shapes(op, factor.shape(), x.shape()) != x.shape()) {
    fail("{}: {} must broadcast to the logits {}, but is {}", op, role, to_string(x.shape()),
         to_string(factor.shape()));
  }
}

Tensor reduced(const Tensor& terms, Reduction reduction) {
  return reduction == Reduction::Mean ? mean(terms) : reduction == Reduction::Sum ? sum(terms) : terms;
}

}  // namespace

// For each term, dx = 2 dy (x - target), and dtarget = -dx.
Tensor mse_loss(const Tensor& x, const Tensor& target, const LossOptions& options) {
  static constexpr OpDescriptor op = {"mse_loss", Batch::Elementwise};
  check_target(op, x, target);
  const Tensor terms = map(Formula::SquaredDifference, working_dtype(x.dtype()), {x, target});
  const auto hook = [](Backward& back) {
    const Tensor dx = back.is_recorded()
                          ? 2 * back.dy() * (back.saved(0) - back.saved(1))
                          : map(Formula::SquaredDifferenceGrad, {back.saved(0), back.saved(1), back.dy()});
    back.give(0, dx);
    if (back.needs(1)) back.give(1, -dx);
  };
  return reduced(record(op, {x, target}, terms, {.saved = {x, target}}, hook), options.reduction);
}

// For each term, dx = dy sign(x - target), and dtarget = -dx.
Tensor l1_loss(const Tensor& x, const Tensor& target, const LossOptions& options) {
  static constexpr OpDescriptor op = {"l1_loss", Batch::Elementwise};
  const OpScope scope(op);
  check_target(op, x, target);
  const Tensor difference = map(Formula::Subtract, working_dtype(x.dtype()), {x, target});
  const auto hook = [](Backward& back) {
    const Tensor dx = times_slope(Formula::AbsGrad, back.saved(0), back.dy());
    back.give(0, dx);
    if (back.needs(1)) back.give(1, -dx);
  };
  const Tensor terms = record(op, {x, target}, map(Formula::Abs, {difference}), {.saved = {difference}}, hook);
  return reduced(terms, options.reduction);
}

// With t the target and w its weight, a term is w t hit + (1 - t) miss, where hit = -log p and miss = -log(1 - p).
// dlogits = dy ((w t + 1 - t) p - w t);  dt = dy (w hit - miss);  dw = dy t hit. A side with no weight counts as 0,
// even if its logarithm is infinite.
Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target,
                                        const BinaryCrossEntropyOptions& options) {
  static constexpr OpDescriptor op = {"binary_cross_entropy_with_logits", Batch::Elementwise};
  check_target(op, logits, target);
  check_factor(op, "weight", options.weight, logits);
  check_factor(op, "pos_weight", options.pos_weight, logits);
  const Tensor pos_weight = options.pos_weight.defined() ? options.pos_weight : ones({}, logits.dtype());

  const auto hook = [](Backward& back) {
    const Tensor& x = back.saved(0);
    const Tensor& t = back.saved(1);
    const Tensor& w = back.saved(2);
    if (back.needs(0)) {
      back.give(0, back.is_recorded() ? back.dy() * ((w * t + (1 - t)) * sigmoid(x) - w * t)
                                      : map(Formula::BinaryEntropyGrad, {x, t, w, back.dy()}));
    }
    if (back.needs(1)) back.give(1, back.dy() * (w * softplus(-x) - softplus(x)));
    if (back.needs(2)) back.give(2, sum_to(back.dy() * t * softplus(where(t == 0, 0, -x)), w.shape()));
  };
  const std::vector<Tensor> inputs = {logits, target, pos_weight};
  const Tensor terms =
      record(op, inputs, map(Formula::BinaryEntropy, working_dtype(logits.dtype()), {logits, target, pos_weight}),
             {.saved = inputs}, hook);
  return reduced(options.weight.defined() ? terms * options.weight : terms, options.reduction);
}

}  // namespace voxgrad
