// From a folder of scans to a trained network. The page is docs/walkthroughs/14_real_scans.md.
#include <filesystem>
#include <voxgrad/voxgrad.hpp>

#include "checks/14_real_scans.hpp"
#include "common/lesson.hpp"

constexpr std::int64_t patch_size = 32;
const std::vector<std::string> class_names = {"background", "class 1", "class 2"};  // for the pictures' legends

/// Writes a small dataset of phantoms into the current folder, in the layout of a real one.
std::filesystem::path phantom_folder() {
  std::filesystem::remove_all("14_phantoms");
  vg::write_phantom_dataset("14_phantoms", {.cases = 10, .test_cases = 0, .size = {36, 40, 44}});
  return "14_phantoms";
}

void look_at(const vg::Sample& scan) {
  heading("The first scan");
  const auto [x, y, z] = scan.geometry.voxel_size();
  std::cout << "name: " << scan.name << '\n';
  show("image", scan.image.shape());
  show("labels", scan.labels.shape());
  std::cout << "voxel size: " << x << " x " << y << " x " << z << " mm\n";
  std::cout << "values: from " << vg::min(scan.image).item() << " to " << vg::max(scan.image).item() << '\n';
  save(vg::plot_overlay(scan.image, scan.labels, {.title = scan.name, .class_names = class_names, .size = 180}),
       "14_scan.png");
}

void train(vg::Module& net, const vg::Dataset& prepared, int steps) {
  heading("Training");
  const vg::Compose augment{vg::SpatialPad(patch_size), vg::RandCropByPosNegLabel(patch_size),
                            vg::RandAffine({.prob = 0.3, .rotate_range = 0.2, .scale_range = 0.1}),
                            vg::RandScaleIntensity({.factors = 0.1, .prob = 0.5})};
  vg::DataLoader loader(prepared, augment, {.batch_size = 2, .shuffle = true});

  vg::SGD sgd(net.parameters(), {.lr = 0.1, .momentum = 0.9, .nesterov = true});
  vg::PolynomialLR schedule(sgd, steps, /*power=*/0.9);
  for (int step = 1; step <= steps; ++step) {
    const auto [images, labels] = loader.next();
    vg::Tape tape;
    const vg::Tensor logits = net(images);
    const vg::Tensor loss = vg::cross_entropy(logits, labels) + vg::dice_loss(logits, labels);
    sgd.zero_grad();
    tape.backward(loss);
    sgd.step();
    schedule.step();
    if (step % (steps / 10) == 0) std::cout << "step " << step << ": loss " << loss.item() << std::endl;
  }
}

/// The network's labels for a scan as it came from its file, on that scan's own grid.
vg::Volume predict(vg::Module& net, const vg::Transform& prepare, const vg::Sample& scan) {
  const vg::Sample sample = prepare(scan);
  const vg::Tensor logits = vg::sliding_window_inference(
      sample.image.unsqueeze(0), net, {.roi_size = patch_size, .overlap = 0.5, .mode = vg::BlendMode::Gaussian});
  return vg::to_original_grid(vg::argmax(logits, 1).squeeze(0), sample);
}

/// Scores each scan, and saves the answer for the worst.
void validate(vg::Module& net, const vg::Transform& prepare, const vg::Dataset& scans, std::int64_t classes) {
  heading("Validation");
  net.eval();
  Numbers scores;
  for (const vg::Sample& scan : scans) {
    scores.push_back(vg::mean_dice(predict(net, prepare, scan).data.squeeze(0), scan.labels, classes));
  }
  const double mean = vg::mean(vg::tensor(scores)).item();
  const vg::Sample worst = scans[std::ranges::min_element(scores) - scores.begin()];
  std::cout << "mean Dice of " << scores.size() << " scans: " << mean << '\n';
  std::cout << "the worst is " << worst.name << ", with " << std::ranges::min(scores) << '\n';

  const vg::Volume mask = predict(net, prepare, worst);
  vg::write_nifti("14_prediction.nii.gz", mask.data, mask.geometry);
  vg::save_safetensors("14_weights.safetensors", net.state_dict());
  std::cout << "wrote 14_prediction.nii.gz and 14_weights.safetensors\n";

  const std::int64_t depth = worst.labels.size(0);
  const auto draw = [&](const vg::Tensor& labels, const std::string& title) {
    return vg::plot_overlay(
        worst.image, labels,
        {.title = title, .class_names = class_names, .size = 200, .positions = {depth / 3, depth / 2, 2 * depth / 3}});
  };
  save(vg::plot_grid({{draw(worst.labels, "The truth")}, {draw(mask.data, "The prediction")}}), "14_result.png");
}

void show_folds(const vg::Dataset& scans) {
  heading("Cross-validation");
  for (int fold = 0; fold < 5; ++fold) {
    const auto [training, validation] = vg::split_dataset(scans, {.validation = 0.2, .fold = fold});
    std::cout << "fold " << fold << " trains on " << training.size() << " scans, and holds out " << validation.size()
              << ", starting with " << validation[0].name << '\n';
  }
}

/// The exercise: the predictions for a long row x, from a predictor that takes and returns exactly `size` numbers.
/// The windows start `step` apart, and the last one is moved back so that it ends where x does. x is at least as long
/// as a window, and the step is at most as long.
Numbers slide(const Numbers& x, const Predictor& predictor, int size, int step) { todo(x, predictor, size, step); }

void exercises() {
  heading("Exercises");
  question_1({});  // three sizes
  question_2({});  // one number
  exercise(check_slide, slide);
}

int main(int argc, char** argv) {
  std::cout.precision(2);
  const bool has_real_scans = argc > 1;
  const std::filesystem::path folder = has_real_scans ? argv[1] : phantom_folder();

  const vg::DecathlonDataset scans(folder);
  look_at(scans[0]);

  const auto [training, validation] = vg::split_dataset(scans);
  std::cout << training.size() << " scans for training, and " << validation.size() << " for validation\n";
  const vg::Compose prepare{vg::Orientation("SAR"), vg::Spacing(1.0), vg::NormalizeIntensity()};
  const vg::CacheDataset prepared(training, prepare);

  vg::manual_seed(0);
  const std::int64_t classes = vg::count_classes(prepared);
  vg::UNet3d net({.in_channels = prepared[0].image.size(0), .classes = classes, .widths = {8, 16, 32}});
  train(net, prepared, has_real_scans ? 1000 : 60);
  validate(net, prepare, validation, classes);
  show_folds(scans);
  exercises();
}
