#pragma once
#include <voxgrad/random.hpp>
#include <voxgrad/tensor.hpp>

namespace voxgrad {

/// In training, zeroes each element with probability `p` and scales the rest by 1 / (1 - p). Otherwise returns x.
Tensor dropout(const Tensor& x, double p = 0.5, bool training = true, Generator& generator = default_generator());

/// The same for whole channels of volumes (N, C, D, H, W).
Tensor dropout3d(const Tensor& x, double p = 0.5, bool training = true, Generator& generator = default_generator());
/// The same for whole channels of images (N, C, H, W).
Tensor dropout2d(const Tensor& x, double p = 0.5, bool training = true, Generator& generator = default_generator());

}  // namespace voxgrad
