// Classifies the scans that a CSV file lists in its columns "image" and "label", and shows where the network looked.
//   classifier [FILE.csv]     with no file, it writes phantoms, of which every other one has a bright lesion
#include <fstream>
#include <iostream>
#include <voxgrad/voxgrad.hpp>

namespace vg = voxgrad;

std::string write_phantoms() {
  std::filesystem::create_directories("lesions");
  std::ofstream table("lesions/scans.csv");
  table << "image,label\n";
  for (int i = 0; i < 80; ++i) {
    const int x = 3 + i % 15, y = 3 + i % 13, z = 3 + i % 11;
    const vg::Tensor spot = vg::pad(vg::full({4, 4, 4}, 3 * (i % 2)), {x, 20 - x, y, 20 - y, z, 20 - z});
    vg::write_nifti("lesions/" + std::to_string(i) + ".nii", vg::make_phantoms(1, 24).images.squeeze(0) + spot);
    table << i << (i % 2 == 1 ? ".nii,lesion\n" : ".nii,healthy\n");
  }
  return "lesions/scans.csv";
}

vg::Sequential stage(std::int64_t in, std::int64_t out, std::int64_t stride) {
  return vg::Sequential(vg::Conv3d(in, out, 3, {.stride = stride, .padding = 1}), vg::BatchNorm3d(out), vg::ReLU());
}

int main(int argc, char** argv) {
  const vg::CsvDataset scans(argc > 1 ? argv[1] : write_phantoms(), {.labels = {"label"}});
  const vg::CacheDataset prepared(scans, {vg::Orientation("SAR"), vg::AntialiasedResize(24), vg::NormalizeIntensity()});
  const auto [training, validation] = vg::split_dataset(prepared, {.stratify = scans.labels()});
  vg::Sequential net(stage(1, 8, 2), stage(8, 16, 1), vg::AdaptiveMaxPool3d(1), vg::Flatten(),
                     vg::Linear(16, std::ssize(scans.class_names())));
  vg::AdamW adam(net.parameters(), {.lr = 0.003});
  vg::DataLoader loader(training, vg::RandFlip({.prob = 0.5}), {.batch_size = 8, .shuffle = true});
  while (loader.epoch() < 20) {
    const auto [images, labels] = loader.next();
    vg::Tape tape;
    adam.zero_grad();
    tape.backward(vg::cross_entropy(net(images), labels));
    adam.step();
  }

  net.eval();
  vg::Tensor features;
  net[1].register_forward_hook([&](vg::Module&, const vg::Tensor&, const vg::Tensor& y) { features = y; });
  const auto [images, labels] = vg::DataLoader(validation, {.batch_size = validation.size()}).next();
  vg::Tape tape;
  const vg::Tensor logits = net(images);
  // Grad-CAM weighs each feature map by its mean gradient, here that of the last class.
  const vg::Tensor weights = vg::mean(tape.grad(vg::sum(logits.select(1, -1)), {features})[0], {2, 3, 4}, true);
  const vg::Tensor heat = vg::interpolate(vg::relu(vg::sum(weights * features, 1, true)),
                                          {.size = 24, .mode = vg::InterpolateMode::Trilinear});
  const std::int64_t shown = vg::argmax(logits.select(1, -1)).item();
  vg::plot_heat_overlay(images.select(0, shown), heat.select(0, shown)).save("classifier.png");
  const double auc = vg::roc_auc(vg::softmax(logits, 1), labels);
  std::cout << "wrote classifier.png\nROC AUC on held-out scans " << auc << " (guessing gives 0.5)\n";
  return argc > 1 || auc > 0.9 ? 0 : 1;
}
