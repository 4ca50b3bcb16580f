// Segmenting a volume: a U-Net, Dice, and why accuracy misleads. The page is docs/walkthroughs/08_segmentation.md.
#include <iomanip>
#include <voxgrad/activation.hpp>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/compare.hpp>
#include <voxgrad/figure.hpp>
#include <voxgrad/loss.hpp>
#include <voxgrad/metrics.hpp>
#include <voxgrad/optimizers.hpp>
#include <voxgrad/phantoms.hpp>
#include <voxgrad/reduce.hpp>
#include <voxgrad/schedules.hpp>
#include <voxgrad/summary.hpp>
#include <voxgrad/tape.hpp>
#include <voxgrad/unet.hpp>

#include "lesson.hpp"

constexpr int steps = 100;
constexpr std::int64_t classes = 3;  // background, ball, tube
constexpr std::int64_t size = 32;

double accuracy(const vg::Tensor& prediction, const vg::Tensor& truth) { return vg::mean(prediction == truth).item(); }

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

/// The summary, down to the U-Net's blocks.
void describe(vg::Module& net) {
  heading("The network");
  vg::Summary summary = vg::summary(net, {1, 1, size, size, size});
  std::erase_if(summary.rows, [](const vg::SummaryRow& line) { return line.depth > 1; });
  std::cout << summary;
}

void train(vg::Module& net, const vg::LabeledBatch& unseen) {
  heading("Training");
  vg::Series accuracies = {.name = "accuracy"};
  vg::Series dices = {.name = "mean Dice"};
  const auto measure = [&](int step) {
    const vg::Tensor prediction = vg::argmax(net(unseen.images), 1);
    accuracies.x.push_back(step);
    accuracies.y.push_back(accuracy(prediction, unseen.labels));
    dices.x.push_back(step);
    dices.y.push_back(vg::mean_dice(prediction, unseen.labels, classes));
    std::cout << "step " << step << ": accuracy " << accuracies.y.back() << ", Dice " << dices.y.back() << std::endl;
  };

  Numbers losses;
  vg::SGD sgd(net.parameters(), {.lr = 0.1, .momentum = 0.9, .nesterov = true});
  vg::PolynomialLR schedule(sgd, steps, /*power=*/0.9);
  for (int step = 0; step < steps; ++step) {
    if (step % 10 == 0) measure(step);
    const auto [images, labels] = vg::make_phantoms(1, size);
    vg::Tape tape;
    const vg::Tensor logits = net(images);
    const vg::Tensor loss = vg::cross_entropy(logits, labels) + vg::dice_loss(logits, labels);
    sgd.zero_grad();
    tape.backward(loss);
    sgd.step();
    schedule.step();
    losses.push_back(loss.item());
  }
  measure(steps);
  save(vg::plot_loss(losses, {.title = "The training loss", .height = 320}), "08_loss.png");
  save(vg::plot_lines({accuracies, dices},
                      {.title = "Scores on unseen volumes", .x_label = "step", .y_limits = {{0, 1.05}}, .height = 340}),
       "08_scores.png");
}

void judge(vg::Module& net, const vg::LabeledBatch& unseen) {
  heading("The result");
  const vg::Tensor& truth = unseen.labels;
  const vg::Tensor nothing = vg::zeros_like(truth);
  const vg::Tensor prediction = vg::argmax(net(unseen.images), 1);
  claim("calling everything background has an accuracy above 0.75", accuracy(nothing, truth) > 0.75);
  claim("and a Dice of 0", vg::mean_dice(nothing, truth, classes) == 0);
  claim("the network's Dice is above 0.9", vg::mean_dice(prediction, truth, classes) > 0.9);

  std::vector<std::vector<vg::Panel>> rows;
  for (const int d : {8, 24}) {
    const auto slice = [&](const vg::Tensor& volumes) { return volumes.select(0, 0).select(0, d); };
    rows.push_back({{.image = slice(unseen.images.squeeze(1)), .caption = "image"},
                    {.labels = slice(truth), .caption = "truth"},
                    {.labels = slice(prediction), .caption = "prediction"}});
  }
  save(vg::plot_panels(rows, {.class_names = {"background", "ball", "tube"}, .size = 192}), "08_result.png");
}

void segmentation() {
  vg::manual_seed(0);
  const vg::LabeledBatch unseen = vg::make_phantoms(4, size);
  vg::UNet3d net({.in_channels = 1, .classes = classes, .widths = {8, 16, 32}});
  describe(net);
  train(net, unseen);
  judge(net, unseen);
}

void exercises() {
  heading("Exercises");
  const Numbers accuracy_and_dice = {};  // 1. two numbers
  const vg::Tensor truth = vg::zeros({100, 10, 10}, vg::DType::Int32);
  const vg::Tensor prediction = vg::zeros_like(truth);
  truth.slice(0, 50, 52).fill_(1);
  prediction.slice(0, 51, 53).fill_(1);
  check(1, accuracy_and_dice, {vg::mean(prediction == truth).item(), vg::mean_dice(prediction, truth, 2)});

  const Numbers ignorant = {};  // 2. one number, to three places
  check(2, ignorant, numbers(vg::cross_entropy(vg::zeros({1, 3, 100, 10, 10}), truth.unsqueeze(0))));

  const Numbers field = {};  // 3. three numbers: D, H, W
  vg::UNet3d shallow({.widths = {8}});
  check(3, field, numbers(vg::summary(shallow, {1, 1, 16, 16, 16}).rows[0].receptive_field));
}

int main() {
  scores();
  one_voxel();
  segmentation();
  exercises();
}
