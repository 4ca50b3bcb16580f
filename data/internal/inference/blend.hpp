// The core of every sliding window: a weighted sum of overlapping windows. The caller says where the windows lie, what
// their weights are and which region it wants, so it can predict a large volume one region at a time.
#pragma once
#include <array>
#include <cstdint>
#include <vector>

#include "voxels/grid.hpp"

namespace voxgrad::data {

struct WindowLayout {
  Int3 size = 0;  ///< of one window
  /// There is a window for each combination of a start along D, one along H and one along W.
  std::array<std::vector<std::int64_t>, 3> starts = {};
  /// The weight of a window's voxel is the product of one of these for each axis, but at least `least_weight`.
  std::array<std::vector<float>, 3> weights = {};
  float least_weight = 0;

  /// The windows that share a voxel with `region`, with the last axis running fastest.
  std::vector<Box> windows_in(const Box& region) const;
};

/// The weights along one axis of a window, for a Gaussian whose deviation is `sigma_scale` times its length.
std::vector<float> gaussian_weights(std::int64_t length, double sigma_scale);

/// Adds a window's values (K, d, h, w), times their weights, to `sums`. That is a contiguous (D, H, W, K) of floats
/// which covers `region`. What lies outside the region is left out.
void add_window(Tensor& sums, const Box& region, const WindowLayout& layout, const Box& window, const Tensor& values);

}  // namespace voxgrad::data
