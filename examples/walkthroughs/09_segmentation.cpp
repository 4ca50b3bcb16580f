// Segmentation: its scores, its loss, and a first network. The page is docs/walkthroughs/09_segmentation.md.
#include <iomanip>
#include <voxgrad/activation.hpp>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/containers.hpp>
#include <voxgrad/conv_layers.hpp>
#include <voxgrad/math.hpp>
#include <voxgrad/op_layers.hpp>
#include <voxgrad/optimizer.hpp>
#include <voxgrad/schedules.hpp>
#include <voxgrad/tape.hpp>

#include "checks/09_segmentation.hpp"
#include "common/scores.hpp"

void scores() {
  heading("Two scores");
  const vg::Tensor truth = vg::tensor({0, 0, 0, 0, 1, 1, 0, 0, 0, 0}, vg::DType::Int32);
  const vg::Tensor lazy = vg::zeros_like(truth);
  const vg::Tensor eager = vg::tensor({0, 0, 0, 1, 1, 1, 1, 0, 0, 0}, vg::DType::Int32);
  std::cout << std::setprecision(3);
  std::cout << "lazy: accuracy " << accuracy(lazy, truth) << ", Dice " << vg::mean_dice(lazy, truth, 2) << '\n';
  std::cout << "eager: accuracy " << accuracy(eager, truth) << ", Dice " << vg::mean_dice(eager, truth, 2) << '\n';
}

void one_voxel() {
  heading("One voxel's loss");
  const vg::Tensor logits = vg::tensor({0, std::log(3.0)}, {1, 2}).set_requires_grad();
  vg::Tape tape;
  const vg::Tensor loss = vg::cross_entropy(logits, /*labels=*/vg::ones({1}, vg::DType::Int32));
  tape.backward(loss);
  show("probabilities", vg::softmax(logits, 1));
  std::cout << "cross-entropy: " << loss.item() << '\n';
  show("dlogits", logits.grad());
}

void soft_dice() {
  heading("The Dice loss");
  const vg::Tensor probabilities = vg::tensor({0.1, 0.4, 0.5, 0.9, 0.6, 0.5}, {1, 2, 3});  // background, then object
  const vg::Tensor labels = vg::tensor({1, 1, 0}, {1, 3}, vg::DType::Int32);
  std::cout << "Dice loss: " << vg::dice_loss(vg::log(probabilities), labels).item() << '\n';
}

void first_network() {
  heading("A first network");
  vg::manual_seed(0);
  const vg::LabeledBatch training = vg::make_phantoms(/*count=*/10, /*size=*/24);
  const vg::LabeledBatch validation = vg::make_phantoms(4, 24);
  vg::Sequential net(vg::Conv3d(1, 8, 3, {.padding = 1}), vg::ReLU(), vg::Conv3d(8, 8, 3, {.padding = 1}), vg::ReLU(),
                     vg::Conv3d(8, classes, 1));

  const int epochs = 10;
  vg::Series accuracies = {"accuracy", from_zero(epochs + 1)};
  vg::Series dices = {"mean Dice", from_zero(epochs + 1)};
  const auto validate = [&] {
    accuracies.y.push_back(accuracy(predict(net, validation.images), validation.labels));
    dices.y.push_back(dice(net, validation));
    std::cout << "epoch " << dices.y.size() - 1 << ": accuracy " << accuracies.y.back() << ", Dice " << dices.y.back()
              << std::endl;
  };
  validate();

  vg::SGD sgd(net.parameters(), {.lr = 0.1, .momentum = 0.9, .nesterov = true});
  vg::PolynomialLR schedule(sgd, epochs, /*power=*/0.9);
  for (int epoch = 0; epoch < epochs; ++epoch) {
    for (const int n : vg::randperm(10).to_vector<int>()) {  // 0 to 9 in a random order
      const vg::Tensor image = training.images.slice(0, n, n + 1);
      const vg::Tensor labels = training.labels.slice(0, n, n + 1);
      vg::Tape tape;
      const vg::Tensor logits = net(image);
      const vg::Tensor loss = vg::cross_entropy(logits, labels) + vg::dice_loss(logits, labels);
      sgd.zero_grad();
      tape.backward(loss);
      sgd.step();
    }
    schedule.step();
    validate();
  }

  claim("calling everything background has an accuracy above 0.8",
        accuracy(vg::zeros_like(validation.labels), validation.labels) > 0.8);
  claim("the network's accuracy is above 0.93", accuracies.y.back() > 0.93);
  claim("its Dice score is only between 0.6 and 0.9", dices.y.back() > 0.6 && dices.y.back() < 0.9);
  const vg::ChartOptions chart = {
      .title = "Scores on the validation set", .x_label = "epochs done", .y_limits = {{0, 1.05}}, .height = 340};
  save(vg::plot_lines({accuracies, dices}, chart), "09_scores.png");
  save(draw_predictions(validation, {{"prediction", predict(net, validation.images)}}, 192), "09_result.png");
}

/// The exercise: the mean of the Dice scores of the classes 1 to class_count - 1. `Labels` is a vector of int, with one
/// class for each voxel.
double mean_dice(const Labels& prediction, const Labels& truth, int class_count) {
  todo(prediction, truth, class_count);
}

void exercises() {
  heading("Exercises");
  question_1({});  // two numbers
  question_2({});  // one number, to three places
  exercise(check_mean_dice, mean_dice);
}

int main() {
  scores();
  one_voxel();
  soft_dice();
  first_network();
  exercises();
}
