// A Wasserstein GAN with a gradient penalty. The generator turns noise into volumes. The critic learns to score real
// volumes above generated ones, while the penalty holds the length of its gradient near 1. The penalty is a function
// of a gradient, so training on it takes a second derivative.
#include <cstdio>
#include <voxgrad/voxgrad.hpp>

namespace vg = voxgrad;

constexpr std::int64_t batch = 16;
constexpr std::int64_t size = 8;

// The shapes of phantoms, at half their resolution.
vg::Tensor real_volumes(std::int64_t count) {
  return vg::avg_pool3d((vg::make_phantoms(count, 2 * size).labels > 0).unsqueeze(1).to(vg::DType::Float32), 2);
}

// The critic's gradient is taken at random points between real and generated volumes.
vg::Tensor gradient_penalty(vg::Tape& tape, vg::Module& critic, const vg::Tensor& real, const vg::Tensor& fake) {
  const vg::Tensor between = (real + vg::rand({batch, 1, 1, 1, 1}) * (fake - real)).set_requires_grad();
  const vg::Tensor slope = tape.grad(vg::sum(critic(between)), {between}, {.create_graph = true})[0];
  return vg::mean(vg::pow(vg::norm(slope, 2, {1, 2, 3, 4}) - 1, 2));
}

// How far apart two sets of volumes are in brightness, in contrast, and in how alike neighbouring voxels are.
double mismatch(const vg::Tensor& a, const vg::Tensor& b) {
  const auto texture = [](const vg::Tensor& x) {
    return vg::stack({vg::mean(x), vg::std(x), vg::std(x.slice(4, 1, size) - x.slice(4, 0, -1))});
  };
  return vg::norm(texture(a) - texture(b)).item();
}

int main() {
  vg::manual_seed(0);
  const vg::ConvOptions by_two = {.stride = 2, .padding = 1};
  vg::Sequential generator(vg::ConvTranspose3d(8, 32, 1), vg::ReLU(), vg::ConvTranspose3d(32, 16, 4, by_two),
                           vg::ReLU(), vg::ConvTranspose3d(16, 1, 4, by_two), vg::Sigmoid());
  vg::Sequential critic(vg::Conv3d(1, 16, 4, by_two), vg::LeakyReLU(0.2), vg::Conv3d(16, 32, 4, by_two),
                        vg::LeakyReLU(0.2), vg::Flatten(), vg::Linear(32 * 8, 1));
  vg::Adam generator_adam(generator.parameters(), {.lr = 0.002, .betas = {0.5, 0.9}});
  vg::Adam critic_adam(critic.parameters(), {.lr = 0.002, .betas = {0.5, 0.9}});
  const auto generate = [&](std::int64_t count) { return generator(vg::randn({count, 8, 2, 2, 2})); };

  const vg::Tensor data = real_volumes(512);
  const vg::Tensor untrained = generate(256);
  for (int step = 1; step <= 900; ++step) {
    const vg::Tensor real = vg::index_select(data, 0, vg::randint(data.size(0), {batch}));
    const vg::Tensor fake = generate(batch);  // before the tape, and so a constant
    vg::Tape tape;
    critic_adam.zero_grad();
    tape.backward(vg::mean(critic(fake) - critic(real)) + 10 * gradient_penalty(tape, critic, real, fake));
    critic_adam.step();
    if (step % 3 != 0) continue;  // the critic must stay ahead

    vg::Tape generator_tape;
    generator_adam.zero_grad();
    generator_tape.backward(-vg::mean(critic(generate(batch))));
    generator_adam.step();
  }

  const vg::Tensor trained = generate(256);
  const auto row = [](const vg::Tensor& volumes, const char* caption) {
    std::vector<vg::Panel> panels(6);
    for (int n = 0; n < 6; ++n) panels[n].image = volumes.select(0, n).select(0, 0).select(0, size / 2);
    panels[0].caption = caption;
    return panels;
  };
  vg::plot_panels({row(data, "real"), row(untrained, "at first"), row(trained, "generated")},
                  {.limits = {{0, 1}}, .size = 120})
      .save("wgan.png");

  const double before = mismatch(untrained, data);
  const double after = mismatch(trained, data);
  std::printf("wrote wgan.png\nmismatch with the real volumes: %.3f at first, %.3f after training\n", before, after);
  return after < before / 3 ? 0 : 1;
}
