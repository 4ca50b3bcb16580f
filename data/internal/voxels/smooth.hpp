#pragma once
#include <voxgrad/transform.hpp>

namespace voxgrad::data {

/// Blurs a contiguous Float32 (C, D, H, W) with a Gaussian of `sigma` voxels, and returns a new tensor. The Gaussian is
/// cut off at four deviations, and sees zeros outside the volume.
Tensor gaussian_smooth(const Tensor& image, Double3 sigma);

}  // namespace voxgrad::data
