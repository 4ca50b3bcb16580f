// Super-resolution: a network is shown scans with voxels of twice the size, and learns to give back the fine ones.
//   super_resolution [DATASET]     a folder in the Decathlon's layout; with none, it learns on phantoms
#include <cstdio>
#include <voxgrad/voxgrad.hpp>

namespace vg = voxgrad;

vg::Tensor shrink(const vg::Tensor& fine) { return vg::avg_pool3d(fine, 2); }

vg::Tensor trilinear(const vg::Tensor& coarse) {
  return vg::interpolate(coarse, {.scale_factor = 2, .mode = vg::InterpolateMode::Trilinear});
}

// The convolutions work on the coarse grid, where they are cheap, and learn only what interpolation misses.
struct Upsampler : vg::Module {
  vg::Sequential& detail = add(
      "detail", vg::Sequential(vg::Conv3d(1, 32, 3, {.padding = 1}), vg::ReLU(), vg::Conv3d(32, 32, 3, {.padding = 1}),
                               vg::ReLU(), vg::ConvTranspose3d(32, 1, 2, {.stride = 2})));

  vg::Tensor forward(const vg::Tensor& x) override { return trilinear(x) + 0.1 * detail(x); }
};

vg::Sample phantom(std::int64_t /*index*/) { return {vg::make_phantoms(1, 32).labels > 0}; }

int main(int argc, char** argv) {
  const vg::Dataset scans = argc > 1 ? vg::Dataset(vg::DecathlonDataset(argv[1])) : vg::Dataset(20, phantom);
  const vg::CacheDataset prepared(
      scans, {vg::ScaleIntensityRangePercentiles({.upper = 99.9, .clip = true}), vg::SpatialPad(16)});
  const auto [training, validation] = vg::split_dataset(prepared);
  vg::DataLoader loader(training, vg::RandSpatialCrop(16), {.batch_size = 4, .shuffle = true});

  Upsampler net;
  const int steps = argc > 1 ? 2000 : 300;
  vg::Adam adam(net.parameters(), {.lr = 0.005});
  vg::CosineAnnealingLR schedule(adam, steps);
  for (int step = 0; step < steps; ++step) {
    const vg::Tensor fine = loader.next().images;
    vg::Tape tape;
    adam.zero_grad();
    tape.backward(vg::mse_loss(net(shrink(fine)), fine));
    adam.step();
    schedule.step();
  }

  double learned = 0;
  double interpolated = 0;
  std::vector<std::vector<vg::Panel>> rows;
  for (const vg::Sample& scan : validation) {
    const vg::Tensor coarse = shrink(scan.image.unsqueeze(0));
    const vg::Tensor restored = net(coarse);
    vg::Tensor fine = scan.image.unsqueeze(0);
    for (const int axis : {2, 3, 4}) fine = fine.slice(axis, 0, restored.size(axis));  // an odd size has lost a voxel
    learned += vg::psnr(restored, fine, 1).item() / validation.size();
    interpolated += vg::psnr(trilinear(coarse), fine, 1).item() / validation.size();

    const auto panel = [](const vg::Tensor& volume, const char* caption) {
      return vg::Panel{.image = volume.select(0, 0).select(0, 0).select(0, volume.size(2) / 2), .caption = caption};
    };
    if (rows.size() == 2) continue;
    rows.push_back({panel(coarse, "coarse"), panel(trilinear(coarse), "trilinear"), panel(restored, "network"),
                    panel(fine, "truth")});
  }
  vg::plot_panels(rows, {.limits = {{0, 1}}}).save("super_resolution.png");
  std::printf("wrote super_resolution.png\nPSNR on held-out scans %.2f dB (trilinear interpolation gives %.2f dB)\n",
              learned, interpolated);
  return argc > 1 || learned > interpolated + 2 ? 0 : 1;
}
