#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>
#include <voxgrad/parallel.hpp>

#include "voxels/smooth.hpp"

namespace voxgrad::data {
namespace {

/// The weight of a voxel is the Gaussian's area over it, which stays right for a deviation of less than a voxel.
std::vector<float> gaussian_weights(double sigma, std::int64_t length) {
  const auto reach = static_cast<std::int64_t>(std::min(std::max(4 * sigma, 0.5) + 0.5, static_cast<double>(length)));
  const double scale = 1 / (std::numbers::sqrt2 * sigma);
  std::vector<float> weights;
  for (std::int64_t i = -reach; i <= reach; ++i) {
    weights.push_back((std::erf(scale * (i + 0.5)) - std::erf(scale * (i - 0.5))) / 2);
  }
  return weights;
}

Tensor smooth_axis(const Tensor& image, int axis, double sigma) {
  // Seen along one axis, the tensor is a list of blocks. In a block, neighbours along the axis lie `step` apart.
  const std::int64_t length = image.size(axis);
  std::int64_t step = 1;
  for (int later = axis + 1; later < image.dim(); ++later) step *= image.size(later);
  const std::int64_t block = length * step;
  const std::vector<float> weights = gaussian_weights(sigma, length);

  Tensor result = zeros(image.shape());
  const float* source = image.data<float>();
  float* target = result.data<float>();
  const std::int64_t blocks = image.numel() / block;
  const std::int64_t tasks = std::min<std::int64_t>(blocks, 64);
  parallel_for(tasks, [&](std::int64_t task) {
    for (std::int64_t first = blocks * task / tasks * block; first < blocks * (task + 1) / tasks * block;
         first += block) {
      // Each weight adds a shifted copy of the block to the result.
      for (std::int64_t k = 0; k < std::ssize(weights); ++k) {
        const std::int64_t shift = (k - std::ssize(weights) / 2) * step;
        const float weight = weights[k];
        const std::int64_t end = first + std::min(block, block - shift);
        for (auto i = first + std::max<std::int64_t>(0, -shift); i < end; ++i) target[i] += weight * source[i + shift];
      }
    }
  });
  return result;
}

}  // namespace

Tensor gaussian_smooth(const Tensor& image, Double3 sigma) {
  // A Gaussian is a product of one factor for each axis, so the axes can be blurred one after another.
  Tensor result = image;
  for (int axis = 0; axis < 3; ++axis) {
    if (sigma[axis] > 0) result = smooth_axis(result, 1 + axis, sigma[axis]);
  }
  return result.is_same(image) ? image.clone() : result;
}

}  // namespace voxgrad::data
