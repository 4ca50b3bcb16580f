// Finding the class of each voxel of a scan of any size, with a network that sees one patch at a time. The windows are
// blended by the same code as in `sliding_window_inference`. They are spread evenly instead of at a fixed step, and the
// scan is resampled window by window, so that the memory in use stays bounded.
#pragma once
#include <cstdint>
#include <functional>
#include <vector>

#include "from_data.hpp"

namespace voxgrad::segment {

/// Where windows start along one axis. Together they cover it; one that is longer than the axis is centred on it.
std::vector<std::int64_t> window_starts(std::int64_t size, std::int64_t patch, double overlap);

struct SlidingWindow {
  Int3 grid = 0;  ///< the scan's size at the network's spacing
  Int3 patch = 0;
  double overlap = 0;
  std::int64_t classes = 0;
  /// The most that the blended probabilities may take. It changes the time, and no voxel of the result.
  std::int64_t bytes = std::int64_t{1} << 30;

  std::int64_t count() const;
};

/// From a patch (1, C, D, H, W) to logits (1, classes, D, H, W).
using PatchNetwork = std::function<Tensor(const Tensor& patch)>;

/// The likeliest class of each voxel of `image`, a contiguous (C, D, H, W), as Int16 (D, H, W) on the image's own grid.
Tensor predict_classes(const Tensor& image, const SlidingWindow& windows, const PatchNetwork& network);

}  // namespace voxgrad::segment
