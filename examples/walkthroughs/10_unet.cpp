// A U-Net, built one idea at a time. The page is docs/walkthroughs/10_unet.md.
#include <iomanip>
#include <voxgrad/loss.hpp>
#include <voxgrad/norm_layers.hpp>
#include <voxgrad/op_layers.hpp>
#include <voxgrad/optimizer.hpp>
#include <voxgrad/schedules.hpp>
#include <voxgrad/tape.hpp>

#include "checks/10_unet.hpp"
#include "common/scores.hpp"

constexpr double budget = 50e9;  // FLOPs for each network, counted over its forward passes
constexpr std::int64_t size = 24;

/// Which of the lesson's ideas a network has.
struct Ideas {
  bool norm = false;
  bool skips = false;
};

/// Two convolutions, each followed by a ReLU. The first may have a stride.
vg::Sequential block(std::int64_t in, std::int64_t out, std::int64_t stride, Ideas ideas) {
  vg::Sequential layers;
  layers.append(vg::Conv3d(in, out, 3, {.stride = stride, .padding = 1}));
  if (ideas.norm) layers.append(vg::InstanceNorm3d(out, {.affine = true}));
  layers.append(vg::ReLU());
  layers.append(vg::Conv3d(out, out, 3, {.padding = 1}));
  if (ideas.norm) layers.append(vg::InstanceNorm3d(out, {.affine = true}));
  layers.append(vg::ReLU());
  return layers;
}

struct Net : vg::Module {
  explicit Net(Ideas chosen) : ideas(chosen) {}

  Ideas ideas;
  vg::Sequential& encoder0 = add("encoder0", block(1, 8, /*stride=*/1, ideas));
  vg::Sequential& encoder1 = add("encoder1", block(8, 16, /*stride=*/2, ideas));
  vg::Sequential& encoder2 = add("encoder2", block(16, 32, /*stride=*/2, ideas));
  vg::ConvTranspose3d& up1 = add("up1", vg::ConvTranspose3d(32, 16, 2, {.stride = 2}));
  vg::Sequential& decoder1 = add("decoder1", block(ideas.skips ? 16 + 16 : 16, 16, 1, ideas));
  vg::ConvTranspose3d& up0 = add("up0", vg::ConvTranspose3d(16, 8, 2, {.stride = 2}));
  vg::Sequential& decoder0 = add("decoder0", block(ideas.skips ? 8 + 8 : 8, 8, 1, ideas));
  vg::Conv3d& head = add("head", vg::Conv3d(8, classes, 1));

  vg::Tensor forward(const vg::Tensor& x) override {
    const vg::Tensor fine = encoder0(x);
    const vg::Tensor middle = encoder1(fine);
    const vg::Tensor coarse = encoder2(middle);
    const vg::Tensor y = decoder1(join(up1(coarse), middle));
    return head(decoder0(join(up0(y), fine)));
  }

  vg::Tensor join(const vg::Tensor& from_below, const vg::Tensor& skip) const {
    return ideas.skips ? vg::cat({from_below, skip}, /*axis=*/1) : from_below;
  }
};

/// Trains on a new phantom at each step. Returns the Dice score at the start, and after each tenth of the steps.
Numbers train(vg::Module& net, int steps, const vg::LabeledBatch& validation) {
  vg::manual_seed(2);
  Numbers scores = {dice(net, validation)};
  vg::SGD sgd(net.parameters(), {.lr = 0.1, .momentum = 0.9, .nesterov = true});
  vg::PolynomialLR schedule(sgd, steps, /*power=*/0.9);
  for (int step = 1; step <= steps; ++step) {
    const auto [images, labels] = vg::make_hollow_phantoms(1, size);
    vg::Tape tape;
    const vg::Tensor logits = net(images);
    const vg::Tensor loss = vg::cross_entropy(logits, labels) + vg::dice_loss(logits, labels);
    sgd.zero_grad();
    tape.backward(loss);
    sgd.step();
    schedule.step();
    if (step % (steps / 10) != 0) continue;
    const vg::NoGrad unrecorded;
    scores.push_back(dice(net, validation));
  }
  return scores;
}

/// The summary, down to the blocks.
void describe(vg::Module& net) {
  vg::Summary summary = vg::summary(net, {1, 1, size, size, size});
  std::erase_if(summary.rows, [](const vg::SummaryRow& line) { return line.depth > 1; });
  std::cout << summary;
}

/// The size of the gradient that reaches the first layer's weights in an untrained network.
double first_gradient(Ideas ideas, const vg::LabeledBatch& data) {
  vg::manual_seed(0);
  Net net(ideas);
  vg::Tape tape;
  tape.backward(vg::cross_entropy(net(data.images), data.labels));
  return vg::mean(vg::abs(net.parameters().front().grad())).item();
}

void scales() {
  heading("Scales");
  vg::manual_seed(0);
  const vg::Tensor x = vg::randn({1, 8, size, size, size});
  const double factor = std::sqrt(vg::var(vg::Conv3d(8, 8, 3)(x)).item() / vg::var(x).item());
  std::cout << "an untrained convolution scales its input by " << factor << '\n';
  show("normalized", vg::InstanceNorm3d(1)(row({1, 1, 5, 5})));
}

/// Prints the Dice score, and then the two things that make it up: where the shapes end, and which class they get.
void report(const vg::Tensor& answer, const vg::Tensor& truth) {
  const auto shapes = [](const vg::Tensor& labels) { return (labels > 0).to(vg::DType::Int32); };
  const vg::Tensor found = shapes(answer) * shapes(truth);
  const double named = vg::sum(found * (answer == truth)).item() / std::max(vg::sum(found).item(), 1.0);
  std::cout << "Dice " << vg::mean_dice(answer, truth, classes) << ", outline "
            << vg::mean_dice(shapes(answer), shapes(truth), 2) << ", class " << named << std::endl;
}

void build_up() {
  vg::manual_seed(0);
  const vg::LabeledBatch validation = vg::make_hollow_phantoms(4, size);
  std::vector<vg::Series> curves;
  std::vector<std::pair<std::string, vg::Tensor>> predictions;
  const auto score = [&](const std::string& name, vg::Module& net) {
    const double flops = vg::summary(net, {1, 1, size, size, size}).rows[0].flops;
    const int steps = 10 * static_cast<int>(budget / flops / 10);
    curves.push_back({name, numbers(10 * vg::arange(11)), train(net, steps, validation)});
    predictions.emplace_back(name, predict(net, validation.images));
    std::cout << name << ", " << steps << " steps: ";
    report(predictions.back().second, validation.labels);
  };

  heading("Two convolutions");
  vg::Sequential shallow(block(1, 8, 1, {}), vg::Conv3d(8, classes, 1));
  score("two convolutions", shallow);

  heading("Down and up");
  vg::manual_seed(1);
  Net deep({});
  describe(deep);
  score("down and up", deep);

  heading("With norms");
  const double gain = first_gradient({.norm = true}, validation) / first_gradient({}, validation);
  std::cout << "with norms, the first layer's gradient is " << std::lround(gain) << " times as large\n";
  vg::manual_seed(1);
  Net normalized({.norm = true});
  score("with norms", normalized);

  heading("With skip connections");
  vg::manual_seed(1);
  Net unet({.norm = true, .skips = true});
  score("with skips", unet);

  const vg::ChartOptions chart = {.title = "Mean Dice on the validation set",
                                  .x_label = "percent of the budget spent",
                                  .y_limits = {{-0.05, 1.05}},
                                  .height = 380};
  save(vg::plot_lines(curves, chart), "10_scores.png");
  save(draw_predictions(validation, solid_and_hollow, predictions, 120), "10_results.png");

  heading("The library's U-Net");
  const vg::UNet3d library({.in_channels = 1, .classes = classes, .widths = {8, 16, 32}});
  std::cout << "ours has " << unet.num_parameters() << " parameters, and vg::UNet3d " << library.num_parameters()
            << '\n';
}

/// The exercise: the logits of `net` for an x of any size, without calling net(x). Its layers are net.encoder()[level],
/// net.up()[level], net.decoder()[level] and net.head(), and it has net.encoder().size() levels.
vg::Tensor forward_any_size(vg::UNet3d& net, const vg::Tensor& x) { todo(net, x); }

void exercises() {
  heading("Exercises");
  question_1({});  // one number
  question_2({});  // one number
  exercise(check_any_size, forward_any_size);
}

int main() {
  std::cout << std::fixed << std::setprecision(2);
  scales();
  build_up();
  exercises();
}
