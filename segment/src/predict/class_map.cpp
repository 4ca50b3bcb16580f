// Probabilities are blended on the network's grid, and only then brought to the image's, which keeps outlines smooth.
// They take 4 bytes for each voxel and class, so a large scan is done in blocks, each from all the windows it touches.
#include "predict/class_map.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <voxgrad/activation.hpp>
#include <voxgrad/parallel.hpp>

#include "inference/blend.hpp"
#include "voxels/resize.hpp"

namespace voxgrad::segment {
namespace {

/// A voxel of the image lies between two of the network's grid, `part` of the way from the first.
struct Between {
  std::array<std::int64_t, 2> positions;
  float part;
};

Between locate(std::int64_t i, std::int64_t image_size, std::int64_t grid_size) {
  const double position = std::clamp<double>(source_position(i, grid_size, image_size), 0, grid_size - 1);
  return {{std::llround(std::floor(position)), std::llround(std::ceil(position))},
          static_cast<float>(position - std::floor(position))};
}

/// The blended probabilities of one box of the network's grid.
class Probabilities {
 public:
  /// Takes over the weighted sums, (D, H, W, classes). It makes each voxel's sum to 1, and notes its likeliest class.
  Probabilities(const Box& box, Tensor weighted_sums)
      : box_(box), size_(box.size()), classes_(weighted_sums.size(3)), sums_(std::move(weighted_sums)) {
    winners_.resize(size_.product());
    float* sums = sums_.data<float>();
    probabilities_ = sums;
    parallel_for(size_.d, [&](std::int64_t d) {
      for (std::int64_t i = d * size_.h * size_.w; i < (d + 1) * size_.h * size_.w; ++i) {
        const std::span voxel(sums + i * classes_, classes_);
        const float total = std::accumulate(voxel.begin(), voxel.end(), 0.0F);
        for (float& probability : voxel) probability /= total;
        winners_[i] = std::ranges::max_element(voxel) - voxel.begin();
      }
    });
  }

  /// The likeliest class by interpolated probabilities.
  std::int16_t decide(const Between& d, const Between& h, const Between& w) const {
    std::array<std::int64_t, 8> corners = {};
    bool all_agree = true;
    for (int k = 0; k < 8; ++k) {
      corners[k] = offset_of(
          {d.positions[k / 4] - box_.begin.d, h.positions[k / 2 % 2] - box_.begin.h, w.positions[k % 2] - box_.begin.w},
          size_);
      all_agree &= winners_[corners[k]] == winners_[corners[0]];
    }
    if (all_agree) return winners_[corners[0]];

    std::int16_t winner = 0;
    float most = -1;
    for (std::int64_t c = 0; c < classes_; ++c) {
      const auto at = [&](int k) { return probabilities_[corners[k] * classes_ + c]; };
      const auto along_w = [&](int k) { return at(k) + w.part * (at(k + 1) - at(k)); };
      const auto along_h = [&](int k) { return along_w(k) + h.part * (along_w(k + 2) - along_w(k)); };
      if (const float probability = along_h(0) + d.part * (along_h(4) - along_h(0)); probability > most) {
        most = probability;
        winner = c;
      }
    }
    return winner;
  }

 private:
  Box box_;
  Int3 size_;
  std::int64_t classes_;
  Tensor sums_;
  const float* probabilities_ = nullptr;
  std::vector<std::int16_t> winners_;
};

/// Fills one block of `result`, which is on the image's grid.
void predict_block(const Tensor& image, const SlidingWindow& windows, const PatchNetwork& network, const Box& block,
                   std::int16_t* result) {
  const Int3 size = spatial_size(image.shape());
  std::array<std::vector<Between>, 3> places;
  Box needed;
  int longest = 0;  // the axis where a cut makes the fewest windows run twice
  for (int axis = 0; axis < 3; ++axis) {
    for (std::int64_t i = block.begin[axis]; i < block.end[axis]; ++i) {
      places[axis].push_back(locate(i, size[axis], windows.grid[axis]));
    }
    needed.begin[axis] = places[axis].front().positions[0];
    needed.end[axis] = places[axis].back().positions[1] + 1;
    if (needed.size()[axis] * windows.patch[longest] > needed.size()[longest] * windows.patch[axis]) longest = axis;
  }
  if (needed.size().product() * windows.classes * 4 > windows.bytes && block.size()[longest] > 1) {
    Box first = block;
    Box second = block;
    first.end[longest] = second.begin[longest] = std::midpoint(block.begin[longest], block.end[longest]);
    predict_block(image, windows, network, first, result);
    predict_block(image, windows, network, second, result);
    return;
  }

  WindowLayout layout = {.size = windows.patch};
  for (int axis = 0; axis < 3; ++axis) {
    layout.starts[axis] = window_starts(windows.grid[axis], windows.patch[axis], windows.overlap);
    layout.weights[axis] = gaussian_weights(windows.patch[axis], 0.125);
  }
  Tensor sums = zeros({needed.size().d, needed.size().h, needed.size().w, windows.classes});
  for (const Box& window : layout.windows_in(needed)) {
    const Tensor logits = network(resize(image, windows.grid, window).unsqueeze(0));
    add_window(sums, needed, layout, window, softmax(logits, 1).squeeze(0));
  }
  const Probabilities probabilities(needed, sums);

  parallel_for(block.size().d, [&](std::int64_t d) {
    for (std::int64_t h = 0; h < block.size().h; ++h) {
      std::int16_t* next = result + offset_of({block.begin.d + d, block.begin.h + h, block.begin.w}, size);
      for (const Between& w : places[2]) *next++ = probabilities.decide(places[0][d], places[1][h], w);
    }
  });
}

}  // namespace

std::vector<std::int64_t> window_starts(std::int64_t size, std::int64_t patch, double overlap) {
  const std::int64_t travel = size - patch;
  if (travel <= 0) return {travel / 2};
  const std::int64_t longest_step = std::max<std::int64_t>(1, patch * (1 - overlap));
  const std::int64_t steps = (travel + longest_step - 1) / longest_step;
  std::vector<std::int64_t> starts(steps + 1);
  for (std::int64_t i = 0; i <= steps; ++i) starts[i] = travel * i / steps;
  return starts;
}

std::int64_t SlidingWindow::count() const {
  std::int64_t total = 1;
  for (int axis = 0; axis < 3; ++axis) total *= std::ssize(window_starts(grid[axis], patch[axis], overlap));
  return total;
}

Tensor predict_classes(const Tensor& image, const SlidingWindow& windows, const PatchNetwork& network) {
  const Int3 size = spatial_size(image.shape());
  Tensor result = empty({size.d, size.h, size.w}, DType::Int16);
  predict_block(image, windows, network, {.end = size}, result.data<std::int16_t>());
  return result;
}

}  // namespace voxgrad::segment
