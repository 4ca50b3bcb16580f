// The README's program: the shortest one that trains a network.
#include <iostream>
#include <voxgrad/voxgrad.hpp>

namespace vg = voxgrad;

int main() {
  vg::Sequential net(vg::Conv3d(1, 16, 3, {.stride = 2, .padding = 1}), vg::ReLU(),
                     vg::Conv3d(16, 16, 3, {.padding = 1}), vg::ReLU(), vg::ConvTranspose3d(16, 3, 2, {.stride = 2}));
  vg::SGD sgd(net.parameters(), {.lr = 0.05, .momentum = 0.9});

  for (int step = 1; step <= 300; ++step) {
    const auto [images, labels] = vg::make_phantoms(2, 32);  // two noisy 32x32x32 volumes, and each voxel's class
    vg::Tape tape;                                           // records what follows
    const vg::Tensor loss = vg::cross_entropy(net(images), labels);
    sgd.zero_grad();
    tape.backward(loss);
    sgd.step();
    if (step % 100 == 0) std::cout << "loss " << loss.item() << '\n';
  }
}
