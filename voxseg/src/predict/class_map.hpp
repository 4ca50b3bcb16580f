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

  /// Gets the share of the work that is done, on the calling thread. It may throw.
  std::function<void(double)> on_progress = {};
  /// How long the network takes for a window, where weighing one class at one voxel of the image takes 1.
  double window_cost = 1;

  std::int64_t count() const;
};

/// From a patch (1, C, D, H, W) to probabilities (1, classes, D, H, W), or to any multiple of them.
using PatchNetwork = std::function<Tensor(const Tensor& patch)>;

/// How sure the network is of one class, over a whole scan.
struct ClassTally {
  double voxels = 0;   ///< where it is the likeliest
  double inside = 0;   ///< the sum of its probabilities there
  double outside = 0;  ///< and elsewhere, without the faint haze that covers all of the background
  double peak = 0;     ///< its highest probability elsewhere
};

/// A prediction on the image's own grid.
struct ClassMap {
  Tensor classes = {};                   ///< Int16 (D, H, W): the likeliest class of each voxel
  Tensor probabilities = {};             ///< Float32 (classes, D, H, W), if they were asked for
  std::vector<ClassTally> tallies = {};  ///< for each class; the background's is not filled in
};

/// `image` is a contiguous (C, D, H, W).
ClassMap predict_classes(const Tensor& image, const SlidingWindow& windows, const PatchNetwork& network,
                         bool with_probabilities = false);

/// The same from probabilities (classes, D, H, W), or a multiple of them, that are on the image's grid already.
ClassMap decide_classes(const Tensor& votes, bool with_probabilities);

}  // namespace voxgrad::segment
