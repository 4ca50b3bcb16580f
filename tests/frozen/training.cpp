// Modules, optimizers and schedules, with `using namespace`, so that new names must not clash with the standard ones.
#include <filesystem>
#include <sstream>
#include <voxgrad/voxgrad.hpp>

#include "check.hpp"

using namespace voxgrad;

struct Residual : Module {
  Conv3d& conv = add("conv", Conv3d(4, 4, 3, {.padding = Padding::same(), .groups = 2}, no_bias));
  BatchNorm3d& norm = add("norm", BatchNorm3d(4, {.activation = Activation::leaky_relu()}));
  Tensor& gain = register_parameter("gain", ones({1}));

  Tensor forward(const Tensor& x) override { return x + gain * norm(conv(x)); }
};

struct SignDescent : Optimizer {
  explicit SignDescent(const ParamGroups& parameters) : Optimizer(parameters, {.name = "SignDescent", .lr = 0.5}) {}
  void apply(const Update& update) override {
    Tensor w = update.parameter;
    w.copy_(w - where(update.gradient > 0, update.lr, -update.lr));
  }
};

int main() {
  manual_seed(0);
  Sequential net;
  net = Sequential(Conv3d(1, 4, 3, {.padding = 1}), Residual(), GroupNorm(2, 4), PReLU(4), MaxPool3d(2), Dropout3d(0.1),
                   Upsample({.scale_factor = 2}), Lambda(gelu));
  init::kaiming_normal_(net.append(ConvTranspose3d(4, 3, 1)).weight);
  check(net.num_parameters() == 112 + 225 + 8 + 4 + 15, "num_parameters");
  check(net.state_dict().contains("1.norm.running_var"), "state_dict");
  check(summary(net, {1, 1, 8, 8, 8}).rows[0].output_shape == Shape{1, 3, 8, 8, 8}, "summary");

  const auto [images, labels] = make_phantoms(2, 16);
  AdamW adam({{.params = net.parameters(), .lr = 0.03}}, {.weight_decay = 0});
  SequentialLR schedule(adam, {LinearLR(adam, {.total_iters = 2}), CosineAnnealingLR(adam, 30)}, {2});
  std::vector<double> losses;
  while (schedule.steps() < 20) {
    Tape tape;
    const Tensor loss = focal_loss(checkpoint_sequential(net, 2, images), labels);
    adam.zero_grad();
    tape.backward(loss);
    clip_grad_norm(net.parameters(), 12);
    adam.step();
    schedule.step();
    losses.push_back(loss.item());
  }
  check(losses.back() < 0.7 * losses.front(), "learning");
  check(mean_dice(labels, labels, 3) == 1 && std::sqrt(std::floor(4.5)) == 2, "mean_dice");

  const TrainingState state{{"model", net}, {"optimizer", adam}, {"schedule", schedule}};
  state.save("frozen_training.safetensors", {{"note", "kept"}});
  schedule.step();
  check(state.load("frozen_training.safetensors").at("note") == "kept" && schedule.steps() == 20, "TrainingState");
  std::filesystem::remove("frozen_training.safetensors");

  UNet3d unet({.in_channels = 1, .classes = 3, .widths = {2, 4}});
  check(unet.eval()(images).shape() == Shape{2, 3, 16, 16, 16} && unet.total_stride() == 2, "UNet3d");
  const Tensor w = zeros({1}).set_requires_grad();
  w.set_grad(ones({1}));
  SignDescent({w}).step();
  SGD({w}, {.lr = 0.25}).step();
  check(w, {-0.75}, "update rules");
}
