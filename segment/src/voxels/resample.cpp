#include "voxels/resample.hpp"

#include <algorithm>
#include <cmath>
#include <vector>
#include <voxgrad/parallel.hpp>

namespace voxgrad::segment {
namespace {

struct Tap {
  std::int64_t position;
  float weight;
};
/// The voxels of the source that one new voxel is a mean of, along one axis. None if it is beyond an edge.
using Taps = std::vector<Tap>;

/// The weights fall in a straight line, to 0 at the next voxel of whichever grid is coarser.
std::vector<Taps> make_taps(std::int64_t from, std::int64_t to, std::int64_t begin, std::int64_t end) {
  const double reach = std::max(1.0, static_cast<double>(from) / to);
  std::vector<Taps> all(end - begin);
  for (std::int64_t i = std::max<std::int64_t>(begin, 0); i < std::min(end, to); ++i) {
    const double centre = source_position(i, from, to);
    Taps& taps = all[i - begin];
    float sum = 0;
    for (auto j = std::max<std::int64_t>(0, std::floor(centre - reach) + 1); j < from && j < centre + reach; ++j) {
      taps.push_back({j, static_cast<float>(1 - std::abs(j - centre) / reach)});
      sum += taps.back().weight;
    }
    for (Tap& tap : taps) tap.weight /= sum;
  }
  return all;
}

}  // namespace

Tensor resample(const Tensor& image, Int3 size, const Box& box) {
  const Int3 from = spatial_size(image.shape());
  std::array<std::vector<Taps>, 3> taps;
  for (int axis = 0; axis < 3; ++axis) taps[axis] = make_taps(from[axis], size[axis], box.begin[axis], box.end[axis]);
  std::int64_t first = from.w;  // the part of a row of the source that is read
  std::int64_t past = 0;
  for (const Taps& along_w : taps[2]) {
    if (along_w.empty()) continue;
    first = std::min(first, along_w.front().position);
    past = along_w.back().position + 1;
  }

  const Int3 out = box.size();
  Tensor result = zeros({image.size(0), out.d, out.h, out.w});
  const float* source = image.data<float>();
  float* target = result.data<float>();
  // Rows of the source are blended into one, which is then resampled along its length: no volume in between.
  parallel_for(image.size(0) * out.d, [&](std::int64_t slice) {
    const float* channel = source + slice / out.d * from.product();
    std::vector<float> blend(from.w);
    for (std::int64_t h = 0; h < out.h; ++h) {
      for (std::int64_t w = first; w < past; ++w) blend[w] = 0;
      for (const Tap& along_d : taps[0][slice % out.d]) {
        for (const Tap& along_h : taps[1][h]) {
          const float* row = channel + offset_of({along_d.position, along_h.position, 0}, from);
          const float weight = along_d.weight * along_h.weight;
          for (std::int64_t w = first; w < past; ++w) blend[w] += weight * row[w];
        }
      }
      float* row = target + (slice * out.h + h) * out.w;
      for (std::int64_t w = 0; w < out.w; ++w) {
        for (const Tap& along_w : taps[2][w]) row[w] += along_w.weight * blend[along_w.position];
      }
    }
  });
  return result;
}

}  // namespace voxgrad::segment
