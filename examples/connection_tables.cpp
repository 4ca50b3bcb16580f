// One segmenting network, wired three ways: what do fewer connections save, and what do they cost?
#include <chrono>
#include <cstdio>
#include <voxgrad/voxgrad.hpp>

namespace vg = voxgrad;

constexpr std::int64_t width = 32;

// Two layers at half the resolution hold most of the weights, and they are the ones that get the table.
vg::Sequential make_net(const vg::ConnectionTable& table) {
  const auto norm = [] { return vg::InstanceNorm3d(width, {.affine = true, .activation = vg::Activation::relu()}); };
  const auto wired = [&] { return vg::Conv3d(width, width, 3, {.padding = 1, .connections = table}, vg::no_bias); };
  return vg::Sequential(vg::Conv3d(1, width, 4, {.stride = 2, .padding = 1}, vg::no_bias), norm(), wired(), norm(),
                        wired(), norm(), vg::ConvTranspose3d(width, 3, 2, {.stride = 2}));
}

int main() {
  vg::manual_seed(0);
  const std::vector<std::pair<const char*, vg::ConnectionTable>> wirings = {
      {"dense", {}},
      {"grouped", vg::ConnectionTable::grouped(width, width, 4)},
      {"sparse", vg::ConnectionTable::random(width, width, /*fan_in=*/4)},
  };
  const vg::LabeledBatch test = vg::make_phantoms(8, 24);
  const int steps = 120;

  std::vector<vg::Series> curves;
  double worst = 1;
  std::printf("wiring   parameters  ms a step  Dice\n");
  for (const auto& [name, table] : wirings) {
    vg::manual_seed(1);  // so that each wiring sees the same phantoms
    vg::Sequential net = make_net(table);
    vg::Adam adam(net.parameters(), {.lr = 0.02});
    vg::CosineAnnealingLR schedule(adam, steps);
    vg::Series curve{.name = name};
    std::chrono::duration<double, std::milli> time{};
    for (int step = 1; step <= steps; ++step) {
      const auto [images, labels] = vg::make_phantoms(1, 24);
      const auto start = std::chrono::steady_clock::now();
      vg::Tape tape;
      const vg::Tensor logits = net(images);
      adam.zero_grad();
      tape.backward(vg::cross_entropy(logits, labels) + vg::dice_loss(logits, labels));
      adam.step();
      schedule.step();
      time += std::chrono::steady_clock::now() - start;

      if (step % 20 != 0) continue;
      const vg::NoGrad only_looking;
      curve.x.push_back(step);
      curve.y.push_back(vg::mean_dice(vg::argmax(net(test.images), 1), test.labels, 3));
    }
    std::printf("%-8s %10d %10.1f  %.2f\n", name, static_cast<int>(net.num_parameters()), time.count() / steps,
                curve.y.back());
    worst = std::min(worst, curve.y.back());
    curves.push_back(curve);
  }
  vg::plot_lines(curves, {.title = "Three wirings", .x_label = "step", .y_label = "Dice on new phantoms"})
      .save("connection_tables.png");
  std::printf("wrote connection_tables.png\nlowest Dice %.2f\n", worst);
  return worst >= 0.8 ? 0 : 1;
}
