#pragma once
#include <vector>

namespace voxgrad::kernels {

/// The layers that follow a convolution, which the kernel applies to each piece of its output while that
/// is still in the cache: a batch norm with fixed statistics, and then an activation. Either may be absent.
struct Epilogue {
  enum class Function { None, LeakyRelu, Gelu, Silu };

  /// The norm is (y - centre) * scale + shift. Each has a number for each channel, or all three are empty.
  std::vector<float> centre = {};
  std::vector<float> scale = {};
  std::vector<float> shift = {};

  Function activation = Function::None;
  float slope = 0;  ///< of the leaky ReLU
};

}  // namespace voxgrad::kernels
