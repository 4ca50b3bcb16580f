#include <algorithm>
#include <cmath>
#include <span>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/sliding_window.hpp>
#include <voxgrad/tape.hpp>

#include "checks.hpp"
#include "inference/blend.hpp"

namespace voxgrad {
namespace {

using namespace data;

constexpr std::string_view op = "sliding_window_inference";

void check_arguments(const Tensor& x, const SlidingWindowOptions& options) {
  check_defined(op, "x", x);
  if (x.dim() != 5 || x.numel() == 0) {
    fail("{}: expected x of shape (N, C, D, H, W), and not empty, but got {}", op, to_string(x.shape()));
  }
  if (!(options.overlap >= 0 && options.overlap < 1 && options.sigma_scale > 0) || options.sw_batch_size < 1) {
    fail("{}: expected 0 <= overlap < 1, sigma_scale > 0 and sw_batch_size >= 1, but got {}, {} and {}", op,
         options.overlap, options.sigma_scale, options.sw_batch_size);
  }
}

/// MONAI's windows. They advance by a fixed step, and the last one is moved back to end where the volume does.
WindowLayout lay_out(Int3 volume, Int3 window, const SlidingWindowOptions& options) {
  WindowLayout layout = {.size = window, .least_weight = 1e-3};
  for (int axis = 0; axis < 3; ++axis) {
    const std::int64_t last = volume[axis] - window[axis];
    const auto step = std::max<std::int64_t>(1, window[axis] * (1 - options.overlap));
    for (std::int64_t start = 0; start < last; start += step) layout.starts[axis].push_back(start);
    layout.starts[axis].push_back(last);
    layout.weights[axis] = options.mode == BlendMode::Gaussian ? gaussian_weights(window[axis], options.sigma_scale)
                                                               : std::vector<float>(window[axis], 1);
  }
  return layout;
}

Tensor predict_windows(const Tensor& sample, std::span<const Box> windows,
                       const std::function<Tensor(const Tensor&)>& predictor) {
  std::vector<Tensor> inputs;
  for (const Box& window : windows) {
    Tensor part = sample;
    for (int axis = 0; axis < 3; ++axis) part = part.slice(1 + axis, window.begin[axis], window.end[axis]);
    inputs.push_back(part);
  }
  const Tensor batch = stack(inputs);
  Tensor y = predictor(batch);
  check_defined(op, "the predictor's result", y);
  if (y.dim() != 5 || y.size(0) != batch.size(0) || y.numel() == 0) {
    fail("{}: the predictor must return (n, K, d, h, w) for n windows, but made {} from {}", op, to_string(y.shape()),
         to_string(batch.shape()));
  }
  return y;
}

/// The windows and the wanted region, on the grid of the input or on that of the predictor's answers.
struct Tiling {
  WindowLayout layout;
  Box region;
  std::vector<Box> windows = layout.windows_in(region);
};

/// The tiling for a predictor that answers each window with `size` voxels. Positions are rounded as in MONAI.
Tiling scale_tiling(const Tiling& input, Int3 size) {
  Tiling output = input;
  output.layout.size = size;
  for (int axis = 0; axis < 3; ++axis) {
    const std::int64_t from = input.layout.size[axis];
    const std::int64_t to = size[axis];
    // A convolution without padding also makes a window smaller, but it cuts a border off, and does not scale.
    const bool may_be_cropped = to < from && from % to != 0;
    for (std::int64_t& start : output.layout.starts[axis]) {
      if (may_be_cropped && start * to % from != 0) {
        fail("{}: the predictor must keep the spatial size or scale it, but made {} from {}; pad its convolutions", op,
             to_string(size), to_string(input.layout.size));
      }
      start = start * to / from;
    }
    output.layout.weights[axis].resize(to);
    for (std::int64_t i = 0; i < to; ++i) {
      output.layout.weights[axis][i] = input.layout.weights[axis][(2 * i + 1) * from / (2 * to)];  // the nearest
    }
    const auto scale = [&](std::int64_t place) { return std::llrint(static_cast<double>(place * to) / from); };
    output.region.begin[axis] = scale(input.region.begin[axis]);
    output.region.end[axis] =
        std::min<std::int64_t>(scale(input.region.end[axis]), output.layout.starts[axis].back() + to);
    if (output.region.size()[axis] < 1) fail("{}: x is smaller than one voxel of the predictor's result", op);
    for (Box& window : output.windows) {
      window.begin[axis] = window.begin[axis] * to / from;
      window.end[axis] = window.begin[axis] + to;
    }
  }
  return output;
}

/// Turns the weighted sums, (N, D, H, W, K), into means. Blending windows of ones gives each voxel's total weight.
void divide_by_weights(Tensor& sums, const Tiling& tiling) {
  const Int3 size = tiling.region.size();
  const Int3 window = tiling.layout.size;
  Tensor weights = zeros({size.d, size.h, size.w, 1}, sums.dtype());
  const Tensor all_ones = ones({1, window.d, window.h, window.w}, sums.dtype());
  for (const Box& box : tiling.windows) add_window(weights, tiling.region, tiling.layout, box, all_ones);
  // One slice at a time, so that the result is never in memory twice.
  for (std::int64_t d = 0; d < size.d; ++d) sums.select(1, d).copy_(sums.select(1, d) / weights.select(0, d));
}

}  // namespace

Tensor detail::slide_windows(const Tensor& x, const std::function<Tensor(const Tensor&)>& predictor,
                             const SlidingWindowOptions& options) {
  check_arguments(x, options);
  const NoGrad no_grad;

  // An axis that is shorter than the window is padded on both sides. `region` is where x lies in the padded volume.
  const Int3 size = spatial_size(x.shape());
  Int3 window;
  Box region;
  Shape padding;
  for (int axis = 2; axis >= 0; --axis) {
    window[axis] = options.roi_size[axis] > 0 ? options.roi_size[axis] : size[axis];
    const auto missing = std::max<std::int64_t>(window[axis] - size[axis], 0);
    region.begin[axis] = missing / 2;
    region.end[axis] = missing / 2 + size[axis];
    padding.insert(padding.end(), {missing / 2, missing - missing / 2});
  }
  const Tensor padded = padding == Shape(6, 0) ? x : pad(x, padding, {options.padding_mode, options.cval});
  const Tiling input = {lay_out(spatial_size(padded.shape()), window, options), region};
  const std::int64_t count = std::ssize(input.windows);

  // The first answer tells the scale and K.
  Tiling output = input;
  Tensor sums;  // (N, D, H, W, K)
  for (std::int64_t n = 0; n < x.size(0); ++n) {
    for (std::int64_t first = 0, taken = 0; first < count; first += taken) {
      taken = std::min(options.sw_batch_size, count - first);
      const Tensor y = predict_windows(padded.select(0, n), std::span(input.windows).subspan(first, taken), predictor);
      if (!sums.defined()) {
        output = scale_tiling(input, spatial_size(y.shape()));
        const Int3 all = output.region.size();
        sums = zeros({x.size(0), all.d, all.h, all.w, y.size(1)},
                     x.dtype() == DType::Float64 ? DType::Float64 : DType::Float32);
      }
      if (y.size(1) != sums.size(4) || spatial_size(y.shape()) != output.layout.size) {
        fail("{}: the predictor gave {} channels of {}, and then {} of {}", op, sums.size(4),
             to_string(output.layout.size), y.size(1), to_string(spatial_size(y.shape())));
      }
      Tensor own = sums.select(0, n);
      for (std::int64_t i = 0; i < taken; ++i) {
        add_window(own, output.region, output.layout, output.windows[first + i], y.select(0, i));
      }
      if (options.on_progress)
        options.on_progress(static_cast<double>(n * count + first + taken) / (x.size(0) * count));
    }
  }
  divide_by_weights(sums, output);
  return sums.permute({0, 4, 1, 2, 3});
}

}  // namespace voxgrad
