// One training run, a step at a time. The program that the page shows, from playground/program.js, does the same.
#pragma once
#include <string>
#include <vector>

#include "network.hpp"

namespace playground {

constexpr std::int64_t volume_size = 24;
constexpr std::int64_t classes = 3;

struct TrainingPlan {
  std::vector<LayerPlan> layers = {};
  bool hollow = false;      ///< solid and hollow balls, and not balls and tubes
  bool one_volume = false;  ///< train on the same volume at each step, and not on a new one
  double rate = 0;
  double momentum = 0;
  int seed = 0;
};

vg::Tensor loss_of(const vg::Tensor& logits, const vg::Tensor& labels);

class Training {
 public:
  explicit Training(const TrainingPlan& plan);

  /// One step of SGD. Returns the loss before it.
  double step();

  Network& network() { return network_; }
  /// The volume that the page shows. The network never trains on it.
  const vg::LabeledBatch& unseen() const { return unseen_; }

 private:
  vg::LabeledBatch new_volume(vg::Generator& generator) const;

  TrainingPlan plan_;
  Network network_;
  vg::SGD sgd_;
  vg::Generator volumes_;  // apart from the weights' generator, so that all networks train on the same volumes
  vg::LabeledBatch unseen_;
  vg::LabeledBatch batch_;
};

}  // namespace playground
