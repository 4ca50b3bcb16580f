// What activation checkpointing saves in memory and costs in time, for one training step.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>
#include <voxgrad/voxgrad.hpp>

namespace vg = voxgrad;

struct Cost {
  double seconds = 1e9;  // of the fastest step
  double bytes = 0;      // the most in tensors at one time
};

// The two steps take turns, so that a change in the machine's speed touches both.
void compare(const char* title, const std::function<vg::Tensor(bool checkpointed)>& loss) {
  Cost costs[2];
  for (int round = 0; round < 6; ++round) {
    Cost& cost = costs[round % 2];
    vg::reset_peak_memory();
    const auto start = std::chrono::steady_clock::now();
    vg::Tape tape;
    tape.backward(loss(round % 2 == 1));
    cost.seconds =
        std::min(cost.seconds, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    cost.bytes = static_cast<double>(vg::memory_stats().peak);
  }
  std::printf(
      "%s\n  plain         %6.0f MB %6.0f ms\n  checkpointed  %6.0f MB %6.0f ms\n  ratio         %6.2f    %6.2f\n",
      title, costs[0].bytes / 1e6, costs[0].seconds * 1e3, costs[1].bytes / 1e6, costs[1].seconds * 1e3,
      costs[1].bytes / costs[0].bytes, costs[1].seconds / costs[0].seconds);
}

void chain() {
  vg::Sequential blocks;
  for (int i = 0; i < 25; ++i) {
    blocks.append(vg::Sequential(vg::Conv3d(32, 32, 3, {.padding = 1}, vg::no_bias),
                                 vg::InstanceNorm3d(32, {.affine = true, .activation = vg::Activation::relu()})));
  }
  const vg::Tensor x = vg::randn({1, 32, 64, 64, 64}).channels_last();
  compare("25 blocks on 1x32x64x64x64, in five segments", [&](bool checkpointed) {
    return vg::mean(checkpointed ? vg::checkpoint_sequential(blocks, 5, x) : blocks(x));
  });
}

void unet() {
  const std::vector<std::int64_t> widths = {32, 64, 128, 256};
  vg::UNet3d net({.classes = 3, .widths = widths});
  vg::UNet3d twin({.classes = 3, .widths = widths, .checkpoint = true});
  const vg::Tensor images = vg::randn({1, 1, 96, 96, 96});
  const vg::Tensor labels = vg::randint(3, {1, 96, 96, 96});
  compare("U-Net of widths 32 to 256 on 1x1x96x96x96, stage by stage", [&](bool checkpointed) {
    const vg::Tensor logits = (checkpointed ? twin : net)(images);
    return vg::cross_entropy(logits, labels) + vg::dice_loss(logits, labels);
  });
}

int main() {
  chain();
  unet();
}
