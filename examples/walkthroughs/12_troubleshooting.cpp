// Six ways for training to go wrong, and their cures. The page is docs/walkthroughs/12_troubleshooting.md.
#include <iomanip>
#include <sstream>
#include <voxgrad/activation.hpp>
#include <voxgrad/anomaly.hpp>
#include <voxgrad/gradcheck.hpp>
#include <voxgrad/math.hpp>
#include <voxgrad/rearrange.hpp>

#include "checks/12_troubleshooting.hpp"
#include "common/experiment.hpp"

constexpr std::int64_t size = 16;

vg::LabeledBatch new_phantom() { return vg::make_phantoms(1, size); }

/// The same volume with each axis mirrored or not, and its axes in a random order. The labels move with the image.
vg::LabeledBatch augmented(vg::LabeledBatch batch) {
  for (const int axis : {-3, -2, -1}) {
    if (vg::rand({}).item() < 0.5) batch = {vg::flip(batch.images, axis), vg::flip(batch.labels, axis)};
    const std::int64_t other = -1 - vg::default_generator().below(3);
    batch = {batch.images.transpose(axis, other), batch.labels.transpose(axis, other)};
  }
  return batch;
}

void overfitting(const vg::LabeledBatch& validation) {
  heading("Overfitting");
  vg::LabeledBatch only = new_phantom();
  vg::UNet3d net = small_unet();
  const Curves plain = train(net, {.next_batch = [&] { return only; }, .validation = validation, .rate = 0.03});
  std::cout << "training volume: loss " << plain.training.y.back() << ", Dice " << dice(net, only) << '\n';
  std::cout << "validation: loss " << plain.validation.y.back() << ", Dice " << dice(net, validation) << '\n';

  vg::UNet3d cured = small_unet();
  const Curves varied =
      train(cured, {.next_batch = [&] { return augmented(only); }, .validation = validation, .rate = 0.03});
  std::cout << "validation, with augmentation: loss " << varied.validation.y.back() << ", Dice "
            << dice(cured, validation) << '\n';
  save(draw_losses({{"One volume", plain}, {"One volume, augmented", varied}}), "12_overfitting.png");
}

void high_rate() {
  heading("A learning rate that is too high");
  std::vector<vg::Series> curves;
  for (const double rate : {0.001, 0.1, 100.0}) {
    vg::Sequential net = two_convolutions();
    curves.push_back(train(net, {.next_batch = new_phantom, .rate = rate, .steps = 40}).training);
    curves.back().name = (std::ostringstream() << "rate " << rate).str();
    const Numbers& losses = curves.back().y;
    std::cout << curves.back().name << ": highest loss " << std::ranges::max(losses) << ", last " << losses.back()
              << '\n';
  }
  save(vg::plot_lines(curves, {.title = "Three learning rates",
                               .x_label = "steps taken",
                               .y_label = "loss",
                               .y_limits = {{0.1, 10000}},
                               .log_y = true,
                               .height = 340}),
       "12_rates.png");

  try {
    vg::Sequential net = two_convolutions();
    const vg::DetectAnomaly watchful;
    train(net, {.next_batch = new_phantom, .rate = 1e6});
  } catch (const vg::Error& error) {
    std::cout << "DetectAnomaly stopped the run:\n" << error.what() << '\n';
  }
}

/// How many channels of the second ReLU are zero at every voxel.
int dead_channels(vg::Sequential& net, const vg::Tensor& images) {
  vg::Tensor y = images;
  for (int layer = 0; layer < 4; ++layer) y = net[layer](y);
  return vg::sum(vg::amax(y, {0, 2, 3, 4}) <= 0).item();
}

void dead_units(const vg::LabeledBatch& validation) {
  heading("Dead units");
  const auto raw = [](const vg::LabeledBatch& batch) {
    return vg::LabeledBatch{100 + 100 * batch.images, batch.labels};
  };
  const auto normalized = [](const vg::LabeledBatch& batch) {
    const vg::Tensor& x = batch.images;
    return vg::LabeledBatch{(x - vg::mean(x)) / vg::sqrt(vg::var(x)), batch.labels};
  };

  vg::Sequential net = two_convolutions();
  train(net, {.next_batch = [&] { return raw(new_phantom()); }});
  std::cout << "raw values: " << dead_channels(net, raw(validation).images) << " of 8 channels dead, Dice "
            << dice(net, raw(validation)) << '\n';

  vg::Sequential cured = two_convolutions();
  train(cured, {.next_batch = [&] { return normalized(raw(new_phantom())); }});
  const vg::LabeledBatch data = normalized(raw(validation));
  std::cout << "normalized values: " << 8 - dead_channels(cured, data.images) << " of 8 channels alive, Dice "
            << dice(cured, data) << '\n';
}

/// Noise with one bright cube of 2 x 2 x 2 voxels in it.
vg::LabeledBatch speck() {
  const vg::Tensor labels = vg::zeros({1, size, size, size}, vg::DType::Int32);
  vg::Tensor cube = labels;
  for (const int axis : {1, 2, 3}) {
    const std::int64_t start = vg::default_generator().below(size - 1);
    cube = cube.slice(axis, start, start + 2);
  }
  cube.fill_(1);
  return {labels.unsqueeze(1) + 0.25 * vg::randn({1, 1, size, size, size}), labels};
}

void imbalance() {
  heading("Class imbalance");
  const vg::LabeledBatch validation = join(8, speck);
  vg::Sequential net = two_convolutions();
  const auto plain = [](const auto& logits, const auto& labels) { return vg::cross_entropy(logits, labels); };
  const Curves curves = train(net, {.next_batch = speck, .loss = plain});
  const vg::Tensor answer = predict(net, validation.images);
  std::cout << "plain cross-entropy: loss " << curves.training.y.back() << ", accuracy "
            << accuracy(answer, validation.labels) << '\n';
  std::cout << "voxels marked: " << std::lround(vg::sum(answer).item()) << '\n';

  vg::Sequential cured = two_convolutions();
  const auto weighted = [](const auto& logits, const auto& labels) {
    return vg::cross_entropy(logits, labels, {.weight = vg::tensor({1, 30, 1})});
  };
  train(cured, {.next_batch = speck, .loss = weighted});
  std::cout << "with class weights: Dice " << dice(cured, validation) << '\n';
}

/// 1 for two images that rise and fall together, and near 0 for two that have nothing to do with each other.
double correlation(const vg::Tensor& a, const vg::Tensor& b) {
  const vg::Tensor x = a - vg::mean(a);
  const vg::Tensor y = b - vg::mean(b);
  return (vg::sum(x * y) / vg::sqrt(vg::sum(x * x) * vg::sum(y * y))).item();
}

void leak(const vg::LabeledBatch& new_patients) {
  heading("A leak");
  vg::manual_seed(3);
  const std::vector<vg::LabeledBatch> patients = {new_phantom(), new_phantom()};
  const auto scan = [](const vg::LabeledBatch& patient) {  // the same anatomy under new noise
    return vg::LabeledBatch{(patient.labels > 0).unsqueeze(1) + 0.25 * vg::randn(patient.images.shape()),
                            patient.labels};
  };
  int next = 0;
  const auto next_patient = [&] { return patients[next++ % 2]; };
  const vg::LabeledBatch second_scans = join(2, [&] { return scan(next_patient()); });

  vg::UNet3d net = small_unet();
  train(net, {.next_batch = next_patient});
  std::cout << "second scans of the same patients: Dice " << dice(net, second_scans) << '\n';
  std::cout << "new patients: Dice " << dice(net, new_patients) << '\n';

  const auto closest = [&](const vg::Tensor& image) {
    return std::max(correlation(image, patients[0].images), correlation(image, patients[1].images));
  };
  std::cout << "a second scan's closest training image: correlation " << closest(second_scans.images.select(0, 0))
            << "\na new patient's closest training image: correlation " << closest(new_patients.images.select(0, 0))
            << '\n';
}

/// A ReLU whose hook looks at the sign of dy, where it should look at the sign of x.
vg::Tensor faulty_relu(const vg::Tensor& x) {
  return vg::record("faulty_relu", {x}, vg::relu(x.detach()), {},
                    [](vg::Backward& back) { back.give(0, vg::where(back.dy() > 0, back.dy(), 0)); });
}

void wrong_gradient() {
  heading("A wrong gradient");
  vg::LabeledBatch one = new_phantom();
  vg::Sequential faulty = two_convolutions(faulty_relu);
  vg::Sequential sound = two_convolutions();
  std::vector<vg::Series> curves = {train(faulty, {.next_batch = [&] { return one; }}).training,
                                    train(sound, {.next_batch = [&] { return one; }}).training};
  curves[0].name = "faulty_relu";
  curves[1].name = "relu";
  for (const vg::Series& curve : curves) {
    std::cout << curve.name << ": the loss goes from " << curve.y.front() << " to " << curve.y.back() << '\n';
  }
  save(vg::plot_lines(curves,
                      {.title = "Training on one batch", .x_label = "steps taken", .y_label = "loss", .height = 320}),
       "12_gradient.png");

  const vg::Tensor x = vg::tensor({-2, 3}, vg::DType::Float64);
  std::cout << vg::gradcheck([](const auto& in) { return faulty_relu(in[0]); }, {x}) << '\n';
}

/// The exercise: which scans to hold out for validation. `patients` is a vector of strings that names the patient of
/// each scan. Hold out at least `wanted` scans, leave no patient on both sides, and hold out no patient who could be
/// spared.
std::vector<bool> choose_validation(const Patients& patients, int wanted) { todo(patients, wanted); }

int main() {
  std::cout << std::fixed << std::setprecision(3);
  vg::manual_seed(0);
  const vg::LabeledBatch validation = vg::make_phantoms(8, size);
  overfitting(validation);
  high_rate();
  dead_units(validation);
  imbalance();
  leak(validation);
  wrong_gradient();

  heading("Exercise");
  exercise(check_split, choose_validation);
}
