// A 3-D classifier: does a noisy volume hold a ball, a rod or a disc?
#include <cstdio>
#include <voxgrad/voxgrad.hpp>

namespace vg = voxgrad;

constexpr std::int64_t side = 16;

// Each shape is an ellipsoid at a random place. A rod (class 1) is long on one axis, and a disc (class 2) on two.
vg::LabeledBatch make_shapes(std::int64_t count) {
  vg::Generator& random = vg::default_generator();
  const vg::Tensor labels = vg::randint(3, {count});
  std::vector<vg::Tensor> volumes;
  for (const int label : labels.to_vector<int>()) {
    const std::int64_t odd_axis = random.below(3);
    vg::Tensor distance = vg::zeros({side, side, side});
    for (std::int64_t axis = 0; axis < 3; ++axis) {
      const bool is_long = (label == 1) == (axis == odd_axis);
      const double radius = random.uniform(0.8, 1.2) * (label == 0 ? 3.5 : is_long ? 6 : 2);
      const vg::Tensor offset = (vg::arange(side) - random.uniform(5, 10)) / radius;
      distance = distance + (offset * offset).reshape({side, 1, 1}).transpose(0, axis);
    }
    volumes.push_back((distance < 1) + 0.3 * vg::randn({1, side, side, side}));
  }
  return {vg::stack(volumes), labels};
}

vg::Sequential stage(std::int64_t in, std::int64_t out) {
  return vg::Sequential(vg::Conv3d(in, out, 3, {.padding = 1}, vg::no_bias),
                        vg::BatchNorm3d(out, {.activation = vg::Activation::relu()}), vg::MaxPool3d(2));
}

int main() {
  vg::manual_seed(0);
  vg::Sequential net(stage(1, 8), stage(8, 16), stage(16, 32), vg::AdaptiveAvgPool3d(1), vg::Flatten(),
                     vg::Dropout(0.1), vg::Linear(32, 3));
  const int steps = 300;
  vg::AdamW adam(net.parameters(), {.lr = 0.01});
  vg::CosineAnnealingLR schedule(adam, steps);

  std::vector<double> losses;
  for (int step = 0; step < steps; ++step) {
    const auto [volumes, labels] = make_shapes(8);
    vg::Tape tape;
    const vg::Tensor loss = vg::cross_entropy(net(volumes), labels);
    adam.zero_grad();
    tape.backward(loss);
    adam.step();
    schedule.step();
    losses.push_back(loss.item());
  }
  vg::plot_loss(losses, {.title = "Ball, rod or disc"}).save("shape_classifier.png");

  net.eval();  // no dropout, and batch norm's running statistics
  const auto [volumes, labels] = make_shapes(100);
  const double accuracy = vg::mean(vg::argmax(net(volumes), 1) == labels).item();
  std::printf("wrote shape_classifier.png\naccuracy on new shapes %.2f (guessing gives 0.33)\n", accuracy);
  return accuracy >= 0.9 ? 0 : 1;
}
