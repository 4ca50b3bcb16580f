// The small networks and the training loop that lesson 12's experiments share.
#pragma once
#include <functional>
#include <voxgrad/activation.hpp>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/loss.hpp>
#include <voxgrad/op_layers.hpp>
#include <voxgrad/optimizer.hpp>
#include <voxgrad/rearrange.hpp>
#include <voxgrad/schedules.hpp>
#include <voxgrad/tape.hpp>
#include <voxgrad/unet.hpp>

#include "scores.hpp"

// Both networks set the seed first, so that the runs which a section compares start from the same weights.

inline vg::UNet3d small_unet() {
  vg::manual_seed(1);
  return vg::UNet3d({.classes = classes, .widths = {8, 16, 32}});
}

/// The network of lesson 9, with a choice of activation function.
inline vg::Sequential two_convolutions(const std::function<vg::Tensor(const vg::Tensor&)>& activation = vg::relu) {
  vg::manual_seed(1);
  vg::Sequential net;
  net.append(vg::Conv3d(1, 8, 3, {.padding = 1}));
  net.append(vg::Lambda(activation));
  net.append(vg::Conv3d(8, 8, 3, {.padding = 1}));
  net.append(vg::Lambda(activation));
  net.append(vg::Conv3d(8, classes, 1));
  return net;
}

/// One batch made of `count` results of `make`.
inline vg::LabeledBatch join(int count, const std::function<vg::LabeledBatch()>& make) {
  vg::LabeledBatch all = make();
  for (int n = 1; n < count; ++n) {
    const vg::LabeledBatch next = make();
    all = {vg::cat({all.images, next.images}), vg::cat({all.labels, next.labels})};
  }
  return all;
}

using Loss = std::function<vg::Tensor(const vg::Tensor& logits, const vg::Tensor& labels)>;

inline vg::Tensor usual_loss(const vg::Tensor& logits, const vg::Tensor& labels) {
  return vg::cross_entropy(logits, labels) + vg::dice_loss(logits, labels);
}

struct Experiment {
  std::function<vg::LabeledBatch()> next_batch = {};
  vg::LabeledBatch validation = {};  ///< if there is one, its loss is taken every ten steps
  double rate = 0.1;
  int steps = 100;
  Loss loss = usual_loss;
};

struct Curves {
  vg::Series training = {.name = "training"};
  vg::Series validation = {.name = "validation"};
};

inline Curves train(vg::Module& net, const Experiment& experiment) {
  const auto loss_on = [&](const vg::LabeledBatch& batch) { return experiment.loss(net(batch.images), batch.labels); };
  Curves curves;
  vg::SGD sgd(net.parameters(), {.lr = experiment.rate, .momentum = 0.9, .nesterov = true});
  vg::PolynomialLR schedule(sgd, experiment.steps, /*power=*/0.9);
  for (int step = 0; step < experiment.steps; ++step) {
    if (step % 10 == 0 && experiment.validation.images.defined()) {
      curves.validation.x.push_back(step);
      curves.validation.y.push_back(loss_on(experiment.validation).item());
    }
    const vg::LabeledBatch batch = experiment.next_batch();
    vg::Tape tape;
    const vg::Tensor loss = loss_on(batch);
    sgd.zero_grad();
    tape.backward(loss);
    sgd.step();
    schedule.step();
    curves.training.x.push_back(step);
    curves.training.y.push_back(loss.item());
  }
  return curves;
}

/// The two losses of each named run, side by side.
inline vg::Figure draw_losses(const std::vector<std::pair<std::string, Curves>>& runs) {
  std::vector<vg::Figure> charts;
  charts.reserve(runs.size());
  for (const auto& [title, curves] : runs) {
    charts.push_back(vg::plot_lines({curves.training, curves.validation}, {.title = title,
                                                                           .x_label = "steps taken",
                                                                           .y_label = "loss",
                                                                           .y_limits = {{-0.05, 2.2}},
                                                                           .width = 390,
                                                                           .height = 340}));
  }
  return vg::plot_grid({charts});
}
