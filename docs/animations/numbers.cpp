// Computes the numbers that draw.py turns into the lessons' moving pictures, and writes them into the current folder.
#include <fstream>
#include <voxgrad/voxgrad.hpp>

namespace vg = voxgrad;

namespace {

/// A cube of small whole numbers in [low, high), with a batch axis and a channel axis of size 1.
vg::Tensor cube(std::int64_t size, std::int64_t low, std::int64_t high) {
  return vg::randint(low, high, {1, 1, size, size, size}).to(vg::DType::Float64);
}

/// `x` with every element after the first `count` set to zero.
vg::Tensor first_of(const vg::Tensor& x, std::int64_t count) {
  return x * (vg::arange(x.numel()) < count).reshape(x.shape());
}

void convolution(const std::string& name, std::int64_t size, std::int64_t kernel, const vg::ConvOptions& options) {
  const vg::Tensor x = cube(size, 0, 4);
  const vg::Tensor w = cube(kernel, 0, 3);
  vg::save_npy(name + "_x.npy", x);
  vg::save_npy(name + "_w.npy", w);
  vg::save_npy(name + "_y.npy", vg::conv3d(x, w, {}, options));
  vg::save_npy(name + "_settings.npy",
               vg::tensor(vg::Shape{options.stride.d, options.padding.front().d, options.dilation.d}));
}

/// Both gradients as they stand after one voxel of dy has been used, then after two, and so on.
void gradients() {
  const vg::Tensor x = cube(3, 0, 4).set_requires_grad();
  const vg::Tensor w = cube(2, 1, 4).set_requires_grad();
  const vg::Tensor dy = vg::tensor({2, -1, 1, 3, 1, 2, -1, 1}, {1, 1, 2, 2, 2}, vg::DType::Float64);
  std::vector<vg::Tensor> dx;
  std::vector<vg::Tensor> dw;
  for (std::int64_t count = 1; count <= dy.numel(); ++count) {
    x.zero_grad();
    w.zero_grad();
    vg::Tape tape;
    tape.backward(vg::conv3d(x, w), first_of(dy, count));
    dx.push_back(x.grad());
    dw.push_back(w.grad());
  }
  const vg::StateDict all = {{"x", x}, {"w", w}, {"dy", dy}, {"dx", vg::cat(dx)}, {"dw", vg::cat(dw)}};
  for (const auto& [name, tensor] : all) vg::save_npy("gradients_" + name + ".npy", tensor);
}

void transposed() {
  const vg::Tensor x = cube(2, 1, 4);
  const vg::Tensor w = cube(3, 1, 3);
  std::vector<vg::Tensor> y;
  for (std::int64_t count = 1; count <= x.numel(); ++count) {
    y.push_back(vg::conv_transpose3d(first_of(x, count), w, {}, {.stride = 2}));
  }
  vg::save_npy("transposed_x.npy", x);
  vg::save_npy("transposed_w.npy", w);
  vg::save_npy("transposed_y.npy", vg::cat(y));
}

/// Lesson 2's tape. Each line holds an op, and then the name, value and gradient of its two inputs and of its output.
void tape_entries() {
  const vg::Tensor w = vg::full({}, 3).set_requires_grad().set_name("w");
  const vg::Tensor b = vg::full({}, 1).set_requires_grad().set_name("b");
  vg::Tape tape;
  const vg::Tensor p = (w * vg::full({}, 2).set_name("x")).set_name("p");
  const vg::Tensor y = (p + b).set_name("y");
  const vg::Tensor e = (y - vg::full({}, 2).set_name("target")).set_name("e");
  tape.backward((e * e).set_name("loss"));

  std::ofstream file("tape.txt");
  for (const vg::TapeEntry& entry : tape.entries()) {
    file << entry.name;
    for (const std::int64_t id : {entry.inputs[0], entry.inputs[1], entry.outputs[0]}) {
      const vg::TapeValue& value = tape.values()[id];
      file << ' ' << value.name << ' ' << value.elements[0] << ' ';
      value.grad_elements.empty() ? file << "none" : file << value.grad_elements[0];
    }
    file << '\n';
  }
}

/// A U-Net's prediction for a volume that it never trains on, every few steps.
void training() {
  constexpr int steps = 96;
  vg::manual_seed(4);
  const vg::LabeledBatch unseen = vg::make_phantoms(1, 32);
  vg::UNet3d net({.classes = 3, .widths = {8, 16, 32}});
  vg::SGD sgd(net.parameters(), {.lr = 0.1, .momentum = 0.9, .nesterov = true});
  vg::PolynomialLR schedule(sgd, steps + 1, /*power=*/0.9);
  std::vector<vg::Tensor> predictions;
  std::vector<double> steps_and_scores;
  for (int step = 0; step <= steps; ++step) {
    if (step % 4 == 0) {
      predictions.push_back(vg::argmax(net(unseen.images), 1));
      steps_and_scores.push_back(step);
      steps_and_scores.push_back(vg::mean_dice(predictions.back(), unseen.labels, 3));
    }
    const auto [images, labels] = vg::make_phantoms(1, 24);
    vg::Tape tape;
    const vg::Tensor logits = net(images);
    sgd.zero_grad();
    tape.backward(vg::cross_entropy(logits, labels) + vg::dice_loss(logits, labels));
    sgd.step();
    schedule.step();
  }
  vg::save_npy("training_image.npy", unseen.images);
  vg::save_npy("training_truth.npy", unseen.labels);
  vg::save_npy("training_predictions.npy", vg::cat(predictions));
  vg::save_npy("training_scores.npy", vg::tensor(steps_and_scores, {-1, 2}));
}

}  // namespace

int main() {
  vg::manual_seed(2);
  convolution("sliding", 4, 2, {});
  convolution("padding", 3, 3, {.padding = 1});
  convolution("stride", 7, 3, {.stride = 2});
  convolution("dilation", 7, 3, {.dilation = 2});
  gradients();
  transposed();
  tape_entries();
  training();
}
