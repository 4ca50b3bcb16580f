#include "train/step/supervision.hpp"

#include <cmath>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/loss.hpp>
#include <voxgrad/rearrange.hpp>
#include <voxgrad/tape.hpp>

#include "train/step/case_cache.hpp"

namespace voxgrad::segment {
namespace {

/// A coarse voxel of `logits` takes the label at its middle.
Tensor loss_at_stage(const Tensor& logits, Tensor labels) {
  for (int axis = 1; axis <= 3; ++axis) {
    const std::int64_t stride = labels.size(axis) / logits.size(axis + 1);
    labels = labels.slice(axis, stride / 2, labels.size(axis), stride);
  }
  labels = labels.contiguous();
  return cross_entropy(logits, labels, {.ignore_index = ignored_class}) +
         dice_loss(logits, labels, {.ignore_index = ignored_class});
}

}  // namespace

// The heads start at 0, so that they do not disturb a network that is fine-tuned.
Supervision::Supervision(const Plan& plan) {
  const NoGrad no_grad;
  Generator unused(0);  // so that the program's own generator is left alone
  for (std::int64_t stage = 1; stage <= plan.deep_supervision && stage + 1 < std::ssize(plan.widths); ++stage) {
    heads_.append(Conv3d(plan.widths[stage], std::ssize(plan.classes), 1, {}, {.generator = &unused}));
  }
  for (Tensor parameter : parameters()) parameter.fill_(0);
}

// This is `UNet3d::forward`, with a look at each stage on the way up.
Supervision::Result Supervision::run(UNet3d& net, const Tensor& images, const Tensor& labels) const {
  std::vector<Tensor> skips;
  for (Module& block : net.encoder()) skips.push_back(block(skips.empty() ? images : skips.back()));
  Tensor y = skips.back();
  std::vector<Tensor> coarse_losses;
  for (std::int64_t stage = net.up().size() - 1; stage >= 0; --stage) {
    y = net.decoder()[stage](cat({net.up()[stage](y), skips[stage]}, 1));
    if (stage == 0 || stage > heads_.size()) continue;
    coarse_losses.push_back(std::pow(0.5, stage) * loss_at_stage(heads_[stage - 1](y), labels));
  }
  const Tensor logits = net.head()(y);
  Tensor loss = loss_at_stage(logits, labels);
  for (const Tensor& part : coarse_losses) loss = loss + part;
  return {.logits = logits, .loss = loss};
}

}  // namespace voxgrad::segment
