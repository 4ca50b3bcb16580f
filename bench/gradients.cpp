// voxgrad's side of gradients.py. `gradients JOB` prints the job's milliseconds, and the pool's peak in megabytes.
#include <cstdio>
#include <voxgrad/voxgrad.hpp>

#include "timing.hpp"

namespace vg = voxgrad;

namespace {

void report(const std::function<void()>& work) {
  const double ms = median_ms(work);
  std::printf("%f %f\n", ms, static_cast<double>(vg::memory_stats().peak) / 1e6);
}

// One step of a WGAN's critic, with the gradient penalty.
void critic_step() {
  const vg::ConvOptions by_two = {.stride = 2, .padding = 1};
  vg::Sequential critic(vg::Conv3d(1, 16, 4, by_two), vg::LeakyReLU(0.2), vg::Conv3d(16, 32, 4, by_two),
                        vg::InstanceNorm3d(32, {.affine = true}), vg::LeakyReLU(0.2), vg::Conv3d(32, 64, 4, by_two),
                        vg::InstanceNorm3d(64, {.affine = true}), vg::LeakyReLU(0.2), vg::Flatten(),
                        vg::Linear(4096, 1));
  vg::Adam adam(critic.parameters());
  const vg::Tensor real = vg::randn({8, 1, 32, 32, 32});
  const vg::Tensor fake = vg::randn_like(real);
  report([&] {
    const vg::Tensor between = (real + vg::rand({8, 1, 1, 1, 1}) * (fake - real)).set_requires_grad();
    vg::Tape tape;
    const vg::Tensor slope = tape.grad(vg::sum(critic(between)), {between}, {.create_graph = true})[0];
    const vg::Tensor penalty = vg::mean(vg::pow(vg::norm(slope, 2, {1, 2, 3, 4}) - 1, 2));
    adam.zero_grad();
    tape.backward(vg::mean(critic(fake) - critic(real)) + 10 * penalty);
    adam.step();
  });
}

void per_sample_gradients() {
  vg::UNet3d net({.classes = 3, .widths = {16, 32, 64}});
  const vg::Tensor images = vg::randn({16, 1, 24, 24, 24});
  const vg::Tensor labels = vg::randint(3, {16, 24, 24, 24});
  report([&] {
    vg::Tape tape;
    tape.per_sample_grads(vg::cross_entropy(net(images), labels) * 16, net.parameters());
  });
}

// A warp by up to a few voxels, with the gradients of both the volume and the grid.
void warp() {
  const vg::Tensor x = vg::randn({2, 1, 96, 96, 96}).set_requires_grad();
  const vg::Tensor identity = vg::tensor({1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0}, {1, 3, 4}).expand({2, 3, 4});
  const vg::Tensor grid =
      (vg::affine_grid(identity, x.shape()) + 0.03 * vg::randn({2, 96, 96, 96, 3})).contiguous().set_requires_grad();
  const vg::Tensor dy = vg::randn_like(x);
  report([&] {
    vg::Tape tape;
    tape.grad(vg::grid_sample(x, grid), {x, grid}, {.dy = dy});
  });
}

// A step of the `full` U-Net of compare.py.
void unet_step(bool in_bfloat16) {
  vg::UNet3d net({.classes = 3, .widths = {32, 64, 128, 256}});
  vg::SGD sgd(net.parameters(), {.lr = 0.01, .momentum = 0.9, .nesterov = true});
  const vg::Tensor images = vg::randn({2, 1, 40, 56, 40});
  const vg::Tensor labels = vg::randint(3, {2, 40, 56, 40});
  report([&] {
    const vg::Autocast autocast(vg::DType::BFloat16, in_bfloat16);
    vg::Tape tape;
    const vg::Tensor logits = net(images);
    const vg::Tensor loss = vg::cross_entropy(logits, labels) + vg::dice_loss(logits, labels);
    sgd.zero_grad();
    tape.backward(loss);
    sgd.step();
  });
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, std::function<void()>> jobs = {{"critic", critic_step},
                                                             {"per_sample", per_sample_gradients},
                                                             {"warp", warp},
                                                             {"float32", [] { unet_step(false); }},
                                                             {"bfloat16", [] { unet_step(true); }}};
  if (argc != 2 || !jobs.contains(argv[1])) {
    std::fputs("usage: gradients critic|per_sample|warp|float32|bfloat16\n", stderr);
    return 2;
  }
  jobs.at(argv[1])();
}
