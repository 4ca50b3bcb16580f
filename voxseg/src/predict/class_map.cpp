// Probabilities are blended on the network's grid, and only then brought to the image's, which keeps outlines smooth.
// They take 4 bytes for each voxel and class, so a large scan is done in blocks, each from all the windows it touches.
#include "predict/class_map.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/compare.hpp>
#include <voxgrad/parallel.hpp>
#include <voxgrad/reduce.hpp>

#include "inference/blend.hpp"
#include "predict/class_choice.hpp"
#include "voxels/resize.hpp"

namespace voxgrad::segment {
namespace {

Between locate(std::int64_t i, std::int64_t image_size, std::int64_t grid_size) {
  const double position = std::clamp<double>(source_position(i, grid_size, image_size), 0, grid_size - 1);
  return {{std::llround(std::floor(position)), std::llround(std::ceil(position))},
          static_cast<float>(position - std::floor(position))};
}

/// Where each voxel of a block of the image lies on the network's grid, for each axis.
using Places = std::array<std::vector<Between>, 3>;

Places locate_block(const Box& block, Int3 image_size, Int3 grid_size) {
  Places places;
  for (int axis = 0; axis < 3; ++axis) {
    for (std::int64_t i = block.begin[axis]; i < block.end[axis]; ++i) {
      places[axis].push_back(locate(i, image_size[axis], grid_size[axis]));
    }
  }
  return places;
}

/// The blended probabilities of one box of the network's grid.
class Probabilities {
 public:
  /// From the weighted sums, a contiguous (D, H, W, classes).
  Probabilities(const Box& box, const Tensor& sums)
      : box_(box), size_(box.size()), classes_(sums.size(3)), sums_(sums), totals_(sum(sums, 3)) {
    is_background_ = (sums.select(3, 0) > (1 - haze) * totals_).to(DType::UInt8);
  }

  /// Fills one block of `result`, and adds to its tallies. `after_slices` gets the voxels of each few slices.
  void decide(const Box& block, const Places& places, ClassMap& result,
              const std::function<void(std::int64_t)>& after_slices) const {
    const Int3 size = spatial_size(result.classes.shape());
    std::int16_t* classes = result.classes.data<std::int16_t>();
    float* kept = result.probabilities.defined() ? result.probabilities.data<float>() : nullptr;
    // Each slice has tallies of its own, so that the threads change no bit of their sums.
    std::vector<std::vector<ClassTally>> tallies(block.size().d, std::vector<ClassTally>(classes_));
    const Blended blended = {classes_, elements<float>(sums_), elements<float>(totals_),
                             elements<std::uint8_t>(is_background_)};
    const auto decide_slice = [&](std::int64_t d) {
      for (std::int64_t h = 0; h < block.size().h; ++h) {
        const std::int64_t i = offset_of({block.begin.d + d, block.begin.h + h, block.begin.w}, size);
        choose_classes(blended,
                       {rows_around(places[0][d], places[1][h]), places[2], classes + i,
                        kept != nullptr ? kept + i : nullptr, size.product()},
                       tallies[d]);
      }
    };
    const std::int64_t at_once = 4 * get_num_threads();
    for (std::int64_t first = 0; first < block.size().d; first += at_once) {
      const std::int64_t count = std::min(at_once, block.size().d - first);
      parallel_for(count, [&](std::int64_t i) { decide_slice(first + i); });
      after_slices(count * block.size().h * block.size().w);
    }
    for (const std::vector<ClassTally>& slice : tallies) {
      for (std::int64_t c = 0; c < classes_; ++c) {
        ClassTally& sum = result.tallies[c];
        sum = {sum.voxels + slice[c].voxels, sum.inside + slice[c].inside, sum.outside + slice[c].outside,
               std::max(sum.peak, slice[c].peak)};
      }
    }
  }

 private:
  template <class T>
  static std::span<const T> elements(const Tensor& x) {
    return {x.data<const T>(), static_cast<std::size_t>(x.numel())};
  }

  /// The rows of the grid that have a weight in a row of the image.
  std::vector<GridRow> rows_around(const Between& d, const Between& h) const {
    std::vector<GridRow> rows;
    for (int k = 0; k < 4; ++k) {
      const Int3 first = {d.positions[k / 2] - box_.begin.d, h.positions[k % 2] - box_.begin.h, -box_.begin.w};
      const float weight = (k / 2 == 0 ? 1 - d.part : d.part) * (k % 2 == 0 ? 1 - h.part : h.part);
      if (weight > 0) rows.push_back({offset_of(first, size_), weight});
    }
    return rows;
  }

  Box box_;
  Int3 size_;
  std::int64_t classes_;
  Tensor sums_;
  Tensor totals_;
  Tensor is_background_;
};

ClassMap empty_map(Int3 size, std::int64_t classes, bool with_probabilities) {
  return {.classes = empty({size.d, size.h, size.w}, DType::Int16),
          .probabilities = with_probabilities ? empty({classes, size.d, size.h, size.w}) : Tensor(),
          .tallies = std::vector<ClassTally>(classes)};
}

/// A box of the image, and the box of the network's grid that it is interpolated from.
struct ImageBlock {
  Box box;
  Places places;
  Box needed = {};
};

/// Halves `box` until the probabilities of each part fit in `windows.bytes`.
void cut_into_blocks(const Box& box, Int3 image_size, const SlidingWindow& windows, std::vector<ImageBlock>& blocks) {
  ImageBlock block = {box, locate_block(box, image_size, windows.grid)};
  Box& needed = block.needed;
  int longest = 0;  // the axis where a cut makes the fewest windows run twice
  for (int axis = 0; axis < 3; ++axis) {
    needed.begin[axis] = block.places[axis].front().positions[0];
    needed.end[axis] = block.places[axis].back().positions[1] + 1;
    if (needed.size()[axis] * windows.patch[longest] > needed.size()[longest] * windows.patch[axis]) longest = axis;
  }
  if (needed.size().product() * windows.classes * 4 <= windows.bytes || box.size()[longest] == 1) {
    return blocks.push_back(std::move(block));
  }
  Box first = box;
  Box second = box;
  first.end[longest] = second.begin[longest] = std::midpoint(box.begin[longest], box.end[longest]);
  cut_into_blocks(first, image_size, windows, blocks);
  cut_into_blocks(second, image_size, windows, blocks);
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

ClassMap predict_classes(const Tensor& image, const SlidingWindow& windows, const PatchNetwork& network,
                         bool with_probabilities) {
  const Int3 size = spatial_size(image.shape());
  ClassMap result = empty_map(size, windows.classes, with_probabilities);
  WindowLayout layout = {.size = windows.patch};
  for (int axis = 0; axis < 3; ++axis) {
    layout.starts[axis] = window_starts(windows.grid[axis], windows.patch[axis], windows.overlap);
    layout.weights[axis] = gaussian_weights(windows.patch[axis], 0.125);
  }
  std::vector<ImageBlock> blocks;
  cut_into_blocks({.end = size}, size, windows, blocks);

  double total = 1.0 * size.product() * windows.classes;
  for (const ImageBlock& block : blocks) total += windows.window_cost * std::ssize(layout.windows_in(block.needed));
  double done = 0;
  const auto advance = [&](double work) {
    done += work;
    if (windows.on_progress) windows.on_progress(done / total);
  };
  advance(0);
  for (const auto& [box, places, needed] : blocks) {
    Tensor sums = zeros({needed.size().d, needed.size().h, needed.size().w, windows.classes});
    for (const Box& window : layout.windows_in(needed)) {
      add_window(sums, needed, layout, window, network(resize(image, windows.grid, window).unsqueeze(0)).squeeze(0));
      advance(windows.window_cost);
    }
    Probabilities(needed, sums).decide(box, places, result, [&](std::int64_t voxels) {
      advance(1.0 * voxels * windows.classes);
    });
  }
  return result;
}

ClassMap decide_classes(const Tensor& votes, bool with_probabilities) {
  const Box all = {.end = spatial_size(votes.shape())};
  ClassMap result = empty_map(all.end, votes.size(0), with_probabilities);
  Probabilities(all, votes.permute({1, 2, 3, 0}).contiguous())
      .decide(all, locate_block(all, all.end, all.end), result, [](std::int64_t) {});
  return result;
}

}  // namespace voxgrad::segment
