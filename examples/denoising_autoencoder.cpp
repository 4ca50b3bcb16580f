// An autoencoder that is shown noisy volumes and learns to give back the clean ones.
#include <cstdio>
#include <voxgrad/voxgrad.hpp>

namespace vg = voxgrad;

// The code in the middle holds a quarter as many numbers as the input, which leaves no room for the noise.
struct Autoencoder : vg::Module {
  vg::Sequential& encoder = add("encoder", vg::Sequential(vg::Conv3d(1, 16, 4, {.stride = 2, .padding = 1}), vg::ELU(),
                                                          vg::Conv3d(16, 2, 3, {.padding = 1})));
  vg::Sequential& decoder =
      add("decoder", vg::Sequential(vg::Conv3d(2, 16, 3, {.padding = 1}), vg::ELU(),
                                    vg::ConvTranspose3d(16, 1, 4, {.stride = 2, .padding = 1}), vg::Sigmoid()));

  vg::Tensor forward(const vg::Tensor& x) override { return decoder(encoder(x)); }
};

struct Pair {
  vg::Tensor clean;
  vg::Tensor noisy;
};

Pair make_pair(std::int64_t count, vg::Int3 size) {
  const vg::Tensor clean = (vg::make_phantoms(count, size).labels > 0).unsqueeze(1).to(vg::DType::Float32);
  return {clean, clean + 0.6 * vg::randn(clean.shape())};
}

int main() {
  vg::manual_seed(0);
  Autoencoder net;
  vg::Adam adam(net.parameters(), {.lr = 0.003});
  for (int step = 0; step < 250; ++step) {
    const auto [clean, noisy] = make_pair(2, 24);
    vg::Tape tape;
    const vg::Tensor loss = vg::mse_loss(net(noisy), clean);
    adam.zero_grad();
    tape.backward(loss);
    adam.step();
  }

  const auto [clean, noisy] = make_pair(1, 32);
  const vg::Tensor denoised = net(noisy);
  const auto panel = [](const vg::Tensor& volume, const char* caption) {
    return vg::Panel{.image = volume.reshape({32, 32, 32}).select(0, 16), .caption = caption};
  };
  vg::plot_panels({{panel(noisy, "noisy"), panel(denoised, "denoised"), panel(clean, "clean")}}, {.limits = {{0, 1}}})
      .save("denoising_autoencoder.png");

  const double error = vg::mse_loss(denoised, clean).item();
  const double flat = vg::var(clean).item();  // the error of the best constant answer
  std::printf("wrote denoising_autoencoder.png\nsquared error %.3f (the noisy input has %.3f, a flat grey %.3f)\n",
              error, vg::mse_loss(noisy, clean).item(), flat);
  return error < flat / 3 ? 0 : 1;
}
