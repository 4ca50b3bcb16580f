// voxgrad inside a user's shared library.
#include <voxgrad/voxgrad.hpp>

namespace vg = voxgrad;

/// d sum(y) / d bias, which is the number of voxels in y.
double bias_gradient(int size) {
  vg::Conv3d layer(16, 1, 3, {.padding = 1});
  vg::Tape tape;
  tape.backward(vg::sum(layer(vg::randn({1, 16, size, size, size}))));
  return layer.bias.grad().item();
}
