#pragma once
#include <cstdint>
#include <functional>
#include <voxgrad/rearrange.hpp>
#include <voxgrad/tensor.hpp>

namespace voxgrad {

enum class BlendMode {
  Constant,  ///< overlapping windows count equally
  Gaussian,  ///< a window counts most at its centre, where it sees the most of the surroundings
};

struct SlidingWindowOptions {
  Int3 roi_size = 0;               ///< the size of a window; 0 or less stands for the whole axis
  std::int64_t sw_batch_size = 1;  ///< how many windows of a sample the predictor gets at once
  double overlap = 0.25;           ///< of neighbouring windows, from 0 to below 1
  BlendMode mode = BlendMode::Constant;
  double sigma_scale = 0.125;                ///< the Gaussian's deviation, as a share of the window
  PadMode padding_mode = PadMode::Constant;  ///< for an input that is smaller than the window
  double cval = 0;
  std::function<void(double fraction)> on_progress = {};  ///< called after each call of the predictor
};

namespace detail {
Tensor slide_windows(const Tensor& x, const std::function<Tensor(const Tensor&)>& predictor,
                     const SlidingWindowOptions& options);
}

/// Runs a predictor over (N, C, D, H, W) one window at a time, and returns the weighted mean of its overlapping
/// answers, as MONAI does. The predictor is a module, or anything else that takes (n, C, d, h, w) to (n, K, d, h, w).
/// If it scales each window, as a network for super-resolution does, the result is scaled by as much.
/// Nothing is recorded on a tape, so the result has no gradient.
template <class Predictor>
Tensor sliding_window_inference(const Tensor& x, Predictor&& predictor, const SlidingWindowOptions& options) {
  return detail::slide_windows(
      x, [&](const Tensor& windows) -> Tensor { return predictor(windows); }, options);
}

}  // namespace voxgrad
