#include "training.hpp"

namespace playground {
namespace {

Network seeded_network(const TrainingPlan& plan) {
  vg::manual_seed(plan.seed);
  return Network(plan.layers);
}

}  // namespace

vg::Tensor loss_of(const vg::Tensor& logits, const vg::Tensor& labels) {
  const vg::Tensor entropy = vg::cross_entropy(logits, labels);
  return entropy + vg::dice_loss(logits, labels);
}

Training::Training(const TrainingPlan& plan)
    : plan_(plan),
      network_(seeded_network(plan)),
      sgd_(network_.parameters(), {.lr = plan.rate, .momentum = plan.momentum, .nesterov = plan.momentum > 0}),
      volumes_(plan.seed + 1),
      unseen_(new_volume(volumes_)) {}

vg::LabeledBatch Training::new_volume(vg::Generator& generator) const {
  return (plan_.hollow ? vg::make_hollow_phantoms : vg::make_phantoms)(1, volume_size, generator);
}

double Training::step() {
  if (!plan_.one_volume || !batch_.images.defined()) batch_ = new_volume(volumes_);
  vg::Tape tape;
  const vg::Tensor loss = loss_of(network_(batch_.images), batch_.labels);
  sgd_.zero_grad();
  tape.backward(loss);
  sgd_.step();
  return loss.item();
}

}  // namespace playground
