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

constexpr int epochs = 50;

/// A network's scores on the validation set as it trains, and its answers early on and at the end.
struct Progress {
  vg::Series accuracies = {.name = "accuracy"};
  vg::Series dices = {.name = "mean Dice"};
  std::vector<std::pair<std::string, vg::Tensor>> answers = {};
};

Progress train(vg::Module& net, const vg::LabeledBatch& training, const vg::LabeledBatch& validation) {
  Progress progress;
  const auto validate = [&](int epoch) {
    if (epoch > 1 && epoch % 5 != 0) return;
    const vg::Tensor answer = predict(net, validation.images);
    progress.accuracies.x.push_back(epoch);
    progress.accuracies.y.push_back(accuracy(answer, validation.labels));
    progress.dices.x.push_back(epoch);
    progress.dices.y.push_back(vg::mean_dice(answer, validation.labels, classes));
    if (epoch == 5 || epoch == epochs) progress.answers.emplace_back(std::to_string(epoch) + " epochs", answer);
    std::cout << "epoch " << epoch << ": accuracy " << progress.accuracies.y.back() << ", Dice "
              << progress.dices.y.back() << std::endl;
  };
  validate(0);

  vg::SGD sgd(net.parameters(), {.lr = 0.1, .momentum = 0.9, .nesterov = true});
  vg::PolynomialLR schedule(sgd, epochs, /*power=*/0.9);
  for (int epoch = 1; epoch <= epochs; ++epoch) {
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
    validate(epoch);
  }
  return progress;
}

void balls_and_tubes() {
  heading("A first network");
  vg::manual_seed(0);
  const vg::LabeledBatch training = vg::make_phantoms(/*count=*/10, /*size=*/24);
  const vg::LabeledBatch validation = vg::make_phantoms(4, 24);
  vg::Sequential net(vg::Conv3d(1, 8, 3, {.padding = 1}), vg::ReLU(), vg::Conv3d(8, 8, 3, {.padding = 1}), vg::ReLU(),
                     vg::Conv3d(8, classes, 1));
  std::cout << std::fixed << std::setprecision(2);
  std::cout << "calling everything background: accuracy "
            << accuracy(vg::zeros_like(validation.labels), validation.labels) << '\n';
  const Progress progress = train(net, training, validation);
  const vg::ChartOptions chart = {
      .title = "Scores on the validation set", .x_label = "epochs done", .y_limits = {{0, 1.05}}, .height = 340};
  save(vg::plot_lines({progress.accuracies, progress.dices}, chart), "09_scores.png");
  save(draw_predictions(validation, ball_and_tube, progress.answers, 168), "09_result.png");
}

void hollow_balls() {
  heading("Solid and hollow balls");
  vg::manual_seed(0);
  const vg::LabeledBatch validation = vg::make_hollow_phantoms(4, 24);  // the next lesson scores on these too
  const vg::LabeledBatch training = vg::make_hollow_phantoms(10, 24);
  const auto try_dilations = [&](std::int64_t first, std::int64_t second) {
    vg::manual_seed(1);
    vg::Sequential net(vg::Conv3d(1, 8, 3, {.padding = first, .dilation = first}), vg::ReLU(),
                       vg::Conv3d(8, 8, 3, {.padding = second, .dilation = second}), vg::ReLU(),
                       vg::Conv3d(8, classes, 1));
    const Progress progress = train(net, training, validation);
    const std::string name = "sees " + std::to_string(1 + 2 * first + 2 * second) + " voxels";
    std::cout << name << ": " << net.num_parameters() << " parameters, Dice " << progress.dices.y.back() << '\n';
    return std::pair(name, progress.answers.back().second);
  };
  save(draw_predictions(validation, solid_and_hollow, {try_dilations(1, 1), try_dilations(2, 4)}, 168),
       "09_hollow.png");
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
  balls_and_tubes();
  hollow_balls();
  exercises();
}
