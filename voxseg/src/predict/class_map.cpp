// Probabilities are blended on the network's grid, and only then brought to the image's, which keeps outlines smooth.
// They take 4 bytes for each voxel and class, so a large scan is done in blocks, each from all the windows it touches.
#include "predict/class_map.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <voxgrad/parallel.hpp>

#include "inference/blend.hpp"
#include "voxels/resize.hpp"

namespace voxgrad::segment {
namespace {

/// Probabilities below this are left out of a class's `outside`, or the size of the background would decide it.
constexpr float haze = 0.05;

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

void tally_voxel(std::span<const float> probabilities, std::int16_t winner, std::vector<ClassTally>& tallies) {
  for (std::int64_t c = 1; c < std::ssize(probabilities); ++c) {
    ClassTally& tally = tallies[c];
    if (c == winner) {
      ++tally.voxels;
      tally.inside += probabilities[c];
    } else if (probabilities[c] >= haze) {
      tally.outside += probabilities[c];
      tally.peak = std::max<double>(tally.peak, probabilities[c]);
    }
  }
}

/// The blended probabilities of one box of the network's grid.
class Probabilities {
 public:
  /// Takes over the weighted sums, (D, H, W, classes). It makes each voxel's sum to 1.
  Probabilities(const Box& box, Tensor weighted_sums)
      : box_(box), size_(box.size()), classes_(weighted_sums.size(3)), sums_(std::move(weighted_sums)) {
    is_background_.resize(size_.product());
    float* sums = sums_.data<float>();
    probabilities_ = sums;
    parallel_for(size_.d, [&](std::int64_t d) {
      for (std::int64_t i = d * size_.h * size_.w; i < (d + 1) * size_.h * size_.w; ++i) {
        const std::span voxel(sums + i * classes_, classes_);
        const float total = std::accumulate(voxel.begin(), voxel.end(), 0.0F);
        for (float& probability : voxel) probability /= total;
        is_background_[i] = voxel[0] > 1 - haze ? 1 : 0;
      }
    });
  }

  /// Fills one block of `result`, and adds to its tallies. `after_slices` gets the voxels of each few slices.
  void decide(const Box& block, const Places& places, ClassMap& result,
              const std::function<void(std::int64_t)>& after_slices) const {
    const Int3 size = spatial_size(result.classes.shape());
    std::int16_t* classes = result.classes.data<std::int16_t>();
    float* kept = result.probabilities.defined() ? result.probabilities.data<float>() : nullptr;
    // Each slice has tallies of its own, so that the threads change no bit of their sums.
    std::vector<std::vector<ClassTally>> tallies(block.size().d, std::vector<ClassTally>(classes_));
    const auto decide_slice = [&](std::int64_t d) {
      std::vector<float> voxel(classes_);
      for (std::int64_t h = 0; h < block.size().h; ++h) {
        const std::array<std::int64_t, 4> rows = rows_around(places[0][d], places[1][h]);
        std::int64_t i = offset_of({block.begin.d + d, block.begin.h + h, block.begin.w}, size);
        for (auto w = places[2].begin(); w != places[2].end(); ++w, ++i) {
          classes[i] = 0;
          if (kept == nullptr && is_all_background(rows, *w)) continue;
          interpolate(rows, places[0][d].part, places[1][h].part, *w, voxel);
          classes[i] = std::ranges::max_element(voxel) - voxel.begin();
          tally_voxel(voxel, classes[i], tallies[d]);
          for (std::int64_t c = 0; kept != nullptr && c < classes_; ++c) kept[c * size.product() + i] = voxel[c];
        }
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
  /// The four rows of the grid that a row of the image lies between, each as the offset that its position 0 would have.
  std::array<std::int64_t, 4> rows_around(const Between& d, const Between& h) const {
    std::array<std::int64_t, 4> rows = {};
    for (int k = 0; k < 4; ++k) {
      rows[k] = offset_of({d.positions[k / 2] - box_.begin.d, h.positions[k % 2] - box_.begin.h, -box_.begin.w}, size_);
    }
    return rows;
  }

  /// True for most voxels of most scans, which then need no interpolation.
  bool is_all_background(const std::array<std::int64_t, 4>& rows, const Between& w) const {
    return std::ranges::all_of(rows, [&](std::int64_t row) {
      return is_background_[row + w.positions[0]] != 0 && is_background_[row + w.positions[1]] != 0;
    });
  }

  void interpolate(const std::array<std::int64_t, 4>& rows, float d_part, float h_part, const Between& w,
                   std::vector<float>& voxel) const {
    const auto mix = [](float a, float b, float part) { return a + part * (b - a); };
    for (std::int64_t c = 0; c < classes_; ++c) {
      const auto at = [&](int k, int side) { return probabilities_[(rows[k] + w.positions[side]) * classes_ + c]; };
      const auto along_w = [&](int k) { return mix(at(k, 0), at(k, 1), w.part); };
      voxel[c] = mix(mix(along_w(0), along_w(1), h_part), mix(along_w(2), along_w(3), h_part), d_part);
    }
  }

  Box box_;
  Int3 size_;
  std::int64_t classes_;
  Tensor sums_;
  const float* probabilities_ = nullptr;
  std::vector<std::uint8_t> is_background_;  // beyond doubt: no other class reaches `haze`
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
