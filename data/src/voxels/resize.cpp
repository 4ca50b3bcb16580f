#include "voxels/resize.hpp"

#include <algorithm>
#include <cmath>
#include <vector>
#include <voxgrad/parallel.hpp>

namespace voxgrad::data {
namespace {

struct Term {
  std::int64_t position;
  float weight;
};
/// The voxels of the source that one new voxel is a mean of, along one axis. None if it is beyond an edge.
using Terms = std::vector<Term>;

/// The weights fall in a straight line, to 0 at the next voxel of whichever grid is coarser.
std::vector<Terms> make_terms(std::int64_t from, std::int64_t to, std::int64_t begin, std::int64_t end) {
  const double reach = std::max(1.0, static_cast<double>(from) / to);
  std::vector<Terms> all(end - begin);
  for (std::int64_t i = std::max<std::int64_t>(begin, 0); i < std::min(end, to); ++i) {
    const double centre = source_position(i, from, to);
    Terms& terms = all[i - begin];
    float sum = 0;
    for (auto j = std::max<std::int64_t>(0, std::floor(centre - reach) + 1); j < from && j < centre + reach; ++j) {
      terms.push_back({j, static_cast<float>(1 - std::abs(j - centre) / reach)});
      sum += terms.back().weight;
    }
    for (Term& term : terms) term.weight /= sum;
  }
  return all;
}

}  // namespace

Tensor resize(const Tensor& image, Int3 size, const Box& box) {
  const Int3 from = spatial_size(image.shape());
  std::array<std::vector<Terms>, 3> terms;
  for (int axis = 0; axis < 3; ++axis) terms[axis] = make_terms(from[axis], size[axis], box.begin[axis], box.end[axis]);
  std::int64_t first = from.w;  // the part of a row of the source that is read
  std::int64_t past = 0;
  for (const Terms& along_w : terms[2]) {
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
      for (const Term& along_d : terms[0][slice % out.d]) {
        for (const Term& along_h : terms[1][h]) {
          const float* row = channel + offset_of({along_d.position, along_h.position, 0}, from);
          const float weight = along_d.weight * along_h.weight;
          for (std::int64_t w = first; w < past; ++w) blend[w] += weight * row[w];
        }
      }
      float* row = target + (slice * out.h + h) * out.w;
      for (std::int64_t w = 0; w < out.w; ++w) {
        for (const Term& along_w : terms[2][w]) row[w] += along_w.weight * blend[along_w.position];
      }
    }
  });
  return result;
}

}  // namespace voxgrad::data
