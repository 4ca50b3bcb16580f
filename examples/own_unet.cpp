// A network of your own, trained on a folder of scans with augmentation, validation, a checkpoint and resume.
// docs/your_scans.md goes through it. Run the same command again to go on after an interruption.
//
//   own_unet [DATASET [RUN_FOLDER [STEPS]]]     with no dataset, it writes some phantoms and learns those
#include <filesystem>
#include <iostream>
#include <string>
#include <voxgrad/voxgrad.hpp>

namespace vg = voxgrad;
namespace fs = std::filesystem;

/// Twice a convolution, a norm and a leaky ReLU. The first convolution has the stride.
vg::Sequential block(std::int64_t in, std::int64_t out, std::int64_t stride = 1) {
  const vg::InstanceNormOptions norm = {.affine = true, .activation = vg::Activation::leaky_relu()};
  return vg::Sequential(vg::Conv3d(in, out, 3, {.stride = stride, .padding = 1}, vg::no_bias),
                        vg::InstanceNorm3d(out, norm), vg::Conv3d(out, out, 3, {.padding = 1}, vg::no_bias),
                        vg::InstanceNorm3d(out, norm));
}

/// One level of an attention U-Net's way up. A gate looks at both inputs, and dims the skip where it is not needed.
struct Up : vg::Module {
  explicit Up(std::int64_t width)
      : enlarge(add("enlarge", vg::ConvTranspose3d(2 * width, width, 2, {.stride = 2}))),
        gate(add("gate", vg::Sequential(vg::ReLU(), vg::Conv3d(width, 1, 1), vg::Sigmoid()))),
        merge(add("merge", block(2 * width, width))) {}

  vg::Tensor join(const vg::Tensor& coarse, const vg::Tensor& skip) {
    const vg::Tensor fine = enlarge(coarse);
    return merge(vg::cat({fine, skip * gate(fine + skip)}, 1));
  }

  vg::ConvTranspose3d& enlarge;
  vg::Sequential& gate;
  vg::Sequential& merge;
};

struct AttentionUNet : vg::Module {
  AttentionUNet(std::int64_t channels, std::int64_t classes)
      : down1(add("down1", block(channels, 16))), head(add("head", vg::Conv3d(16, classes, 1))) {}

  vg::Tensor forward(const vg::Tensor& x) override {
    const vg::Tensor fine = down1(x);
    const vg::Tensor middle = down2(fine);
    return head(up1.join(up2.join(down3(middle), middle), fine));
  }

  vg::Sequential& down1;
  vg::Sequential& down2 = add("down2", block(16, 32, 2));
  vg::Sequential& down3 = add("down3", block(32, 64, 2));
  Up& up2 = add("up2", Up(32));
  Up& up1 = add("up1", Up(16));
  vg::Conv3d& head;
};

constexpr vg::Int3 patch = 32;

// ---- Validation: whole scans, through a sliding window
double validate(vg::Module& net, const vg::Dataset& scans) {
  double sum = 0;
  for (const vg::Sample& scan : scans) {
    const vg::Tensor logits = vg::sliding_window_inference(scan.image.unsqueeze(0), net, {.roi_size = patch});
    sum += vg::mean_dice(vg::argmax(logits, 1).squeeze(0), scan.labels, logits.size(1));
  }
  return sum / scans.size();
}

void train(const fs::path& dataset, const fs::path& run, std::int64_t steps) {
  // ---- Data
  const vg::Compose prepare{vg::Orientation("SAR"), vg::Spacing(1), vg::NormalizeIntensity(), vg::SpatialPad(patch)};
  const vg::CacheDataset scans(vg::DecathlonDataset(dataset), prepare);
  const auto [training, validation] = vg::split_dataset(scans);
  const vg::Compose augment{vg::RandCropByPosNegLabel(patch), vg::RandAffine({.prob = 0.3, .rotate_range = 0.2}),
                            vg::RandScaleIntensity({.prob = 0.5}), vg::RandGaussianNoise()};
  vg::DataLoader loader(training, augment, {.batch_size = 2, .shuffle = true, .num_workers = 1});

  // ---- The network and its optimizer
  AttentionUNet net(scans[0].image.size(0), vg::count_classes(scans));
  vg::AdamW adam(net.parameters(), {.lr = 5e-3});
  vg::PolynomialLR schedule(adam, steps, 0.9);

  // ---- Resume
  vg::ScalarLog log;
  const vg::TrainingState state{{"net", net}, {"adam", adam}, {"schedule", schedule}, {"loader", loader}, {"log", log}};
  if (fs::exists(run / "checkpoint.safetensors")) state.load(run / "checkpoint.safetensors");

  vg::ProgressBar bar(steps);
  for (std::int64_t step = schedule.steps() + 1; step <= steps; ++step) {
    const auto [images, labels] = loader.next();
    vg::Tape tape;
    const vg::Tensor logits = net(images);
    const vg::Tensor loss = vg::cross_entropy(logits, labels) + vg::dice_loss(logits, labels);
    adam.zero_grad();
    tape.backward(loss);
    adam.step();
    schedule.step();

    log.add_scalar("loss", loss.item(), step);
    if (step % 250 == 0 || step == steps) log.add_scalar("held-out Dice", validate(net, validation), step);
    if (step % 50 == 0 || step == steps) state.save(run / "checkpoint.safetensors");
    bar.update(step, "loss " + std::to_string(loss.item()));
  }
  log.save_csv(run / "log.csv");
  log.plot().save(run / "log.png");
  std::cout << "held-out Dice " << log.series("held-out Dice").y.back() << '\n';
}

int main(int argc, char** argv) try {
  const fs::path run = argc > 2 ? argv[2] : argc > 1 ? "own_unet_run" : "own_unet_phantoms";
  const fs::path dataset = argc > 1 ? argv[1] : run / "data";
  if (argc == 1 && !fs::exists(dataset)) vg::write_phantom_dataset(dataset);
  fs::create_directories(run);
  train(dataset, run, argc > 3 ? std::stoi(argv[3]) : argc > 1 ? 1000 : 150);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
