// A small diffusion model. A network learns to take noise out of volumes, at every level from a trace to pure noise.
// To make a new volume, it starts from pure noise, and goes down the levels one by one.
#include <cstdio>
#include <numbers>
#include <voxgrad/voxgrad.hpp>

namespace vg = voxgrad;

constexpr std::int64_t levels = 32, batch = 8, size = 12, width = 32;

// It guesses the clean volume. It is told the level, and attention lets distant voxels agree on a shape.
struct Denoiser : vg::Module {
  vg::Embedding& level = add("level", vg::Embedding(levels, width));
  vg::Conv3d& down = add("down", vg::Conv3d(1, width, 4, {.stride = 2, .padding = 1}));
  vg::Conv3d& deeper = add("deeper", vg::Conv3d(width, width, 4, {.stride = 2, .padding = 1}));
  vg::MultiheadAttention& attention = add("attention", vg::MultiheadAttention(width, 2, {.batch_first = true}));
  vg::ConvTranspose3d& back = add("back", vg::ConvTranspose3d(width, width, 2, {.stride = 2}));
  vg::Conv3d& mix = add("mix", vg::Conv3d(width, width, 3, {.padding = 1}));
  vg::ConvTranspose3d& up = add("up", vg::ConvTranspose3d(width, 1, 4, {.stride = 2, .padding = 1}));

  using Module::forward;
  vg::Tensor forward(const vg::Tensor& x, const vg::Tensor& t) {
    const vg::Tensor fine = vg::silu(down(x) + 0.2 * level(t).reshape({-1, width, 1, 1, 1}));
    const vg::Tensor coarse = vg::silu(deeper(fine));
    const vg::Tensor tokens = vg::flatten(coarse, 2).transpose(1, 2);  // (N, voxels, C)
    const vg::Tensor related = (tokens + attention(tokens)).transpose(1, 2).reshape(coarse.shape());
    return vg::tanh(up(fine + vg::silu(mix(fine + back(related)))));
  }
};

// Level t turns a volume towards the noise by an angle: not at all at t = -1, and all the way at the last level.
vg::Tensor angle(const vg::Tensor& t) { return (t + 1.0).reshape({-1, 1, 1, 1, 1}) * (std::numbers::pi / 2 / levels); }
vg::Tensor noised(const vg::Tensor& clean, const vg::Tensor& noise, const vg::Tensor& t) {
  return vg::cos(angle(t)) * clean + vg::sin(angle(t)) * noise;
}

// Each step guesses the clean volume, works out which noise that implies, and mixes the two for one level less.
vg::Tensor generate(Denoiser& net, vg::Tensor x) {
  for (int step = levels - 1; step >= 0; --step) {
    const vg::Tensor t = vg::full({x.size(0)}, step, vg::DType::Int32);
    const vg::Tensor clean = net.forward(x, t);
    x = noised(clean, (x - vg::cos(angle(t)) * clean) / vg::sin(angle(t)), t - 1);
  }
  return x;
}

// The brightness, the contrast, and how much neighbouring voxels differ.
vg::Tensor texture(const vg::Tensor& x) {
  return vg::stack({vg::mean(x), vg::std(x), vg::std(x.slice(4, 1, size) - x.slice(4, 0, -1))});
}

int main() {
  vg::manual_seed(0);
  const vg::Tensor shapes = vg::where(vg::make_phantoms(256, 2 * size).labels > 0, 1.0, -1.0);
  const vg::Tensor data = vg::avg_pool3d(shapes.unsqueeze(1), 2);
  Denoiser net;
  vg::AveragedModel average(Denoiser(), 0.98);  // volumes are made with an average of recent weights
  vg::Adam adam(net.parameters(), {.lr = 0.004});
  for (int step = 1; step <= 600; ++step) {
    const vg::Tensor clean = vg::index_select(data, 0, vg::randint(data.size(0), {batch}));
    const vg::Tensor t = vg::randint(levels, {batch});
    vg::Tape tape;
    adam.zero_grad();
    tape.backward(vg::mse_loss(net.forward(noised(clean, vg::randn_like(clean), t), t), clean));
    adam.step();
    average.update_parameters(net);
  }

  const vg::Tensor noise = vg::randn({32, 1, size, size, size});
  const vg::Tensor made = generate(average.module, noise);
  const auto row = [](const vg::Tensor& volumes, const char* caption) {
    std::vector<vg::Panel> panels(6);
    for (int n = 0; n < 6; ++n) panels[n].image = volumes.select(0, n).select(1, size / 2);
    panels[0].caption = caption;
    return panels;
  };
  vg::plot_panels({row(data, "real"), row(noise, "noise"), row(made, "generated")}, {.limits = {{-1, 1}}, .size = 120})
      .save("diffusion.png");
  const double before = vg::norm(texture(noise) - texture(data)).item();
  const double after = vg::norm(texture(made) - texture(data)).item();
  std::printf("wrote diffusion.png\nmismatch with the real volumes: %.3f for noise, %.3f generated\n", before, after);
  return after < before / 5 ? 0 : 1;
}
