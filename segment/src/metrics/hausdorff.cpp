// Distances between surfaces, from an exact Euclidean distance transform: the time is linear in the voxels.
#include <algorithm>
#include <cmath>
#include <limits>
#include <voxgrad/metrics.hpp>
#include <voxgrad/parallel.hpp>

#include "checks.hpp"
#include "voxels/grid.hpp"
#include "voxels/statistics.hpp"

namespace voxgrad {
namespace {

using segment::Spacing;
constexpr float far = std::numeric_limits<float>::infinity();

/// The offsets of the mask's voxels that have a face on the outside.
std::vector<std::int64_t> surface(const Tensor& mask) {
  const Tensor dense = mask.to(DType::Bool).contiguous();
  const bool* inside = dense.data<bool>();
  const Int3 size = segment::spatial_size(mask.shape());
  const Int3 step(size.h * size.w, size.w, 1);
  std::vector<std::int64_t> offsets;
  segment::for_each_voxel(size, [&](Int3 voxel, std::int64_t i) {
    if (!inside[i]) return;
    for (int axis = 0; axis < 3; ++axis) {
      if (voxel[axis] == 0 || voxel[axis] == size[axis] - 1 || !inside[i - step[axis]] || !inside[i + step[axis]]) {
        offsets.push_back(i);
        return;
      }
    }
  });
  return offsets;
}

/// height + (x - position)^2, which is the lowest of those so far from `start` on.
struct Parabola {
  double position;
  double height;
  double start;
};

/// line[i] = min over j of line[j] + (spacing * (i - j))^2: the lower envelope of one parabola for each j.
void spread_along(float* line, std::int64_t length, std::int64_t step, double spacing,
                  std::vector<Parabola>& envelope) {
  envelope.clear();
  for (std::int64_t j = 0; j < length; ++j) {
    if (line[j * step] == far) continue;
    Parabola next = {.position = j * spacing, .height = line[j * step], .start = -far};
    for (; !envelope.empty(); envelope.pop_back()) {
      const Parabola& last = envelope.back();
      next.start = ((next.height - last.height) / (next.position - last.position) + next.position + last.position) / 2;
      if (next.start > last.start) break;
    }
    envelope.push_back(next);
  }
  for (std::size_t i = 0, k = 0; !envelope.empty() && i < static_cast<std::size_t>(length); ++i) {
    const double x = i * spacing;
    while (k + 1 < envelope.size() && envelope[k + 1].start < x) ++k;
    line[i * step] = static_cast<float>(envelope[k].height + (x - envelope[k].position) * (x - envelope[k].position));
  }
}

/// For each voxel of `from`, the distance to the nearest voxel of `to`.
std::vector<float> distances(const std::vector<std::int64_t>& from, const std::vector<std::int64_t>& to, Int3 size,
                             const Spacing& spacing) {
  std::vector<float> squared(size.product(), far);
  for (const std::int64_t i : to) squared[i] = 0;
  // A squared distance is a sum over the axes, so the minimum can be taken one axis at a time.
  const Int3 step(size.h * size.w, size.w, 1);
  for (int axis = 0; axis < 3; ++axis) {
    const int outer = axis == 0 ? 1 : 0;
    const int inner = axis == 2 ? 1 : 2;
    parallel_for(size[outer], [&](std::int64_t i) {
      std::vector<Parabola> envelope;
      for (std::int64_t j = 0; j < size[inner]; ++j) {
        spread_along(&squared[i * step[outer] + j * step[inner]], size[axis], step[axis], spacing[axis], envelope);
      }
    });
  }
  std::vector<float> result(from.size());
  std::transform(from.begin(), from.end(), result.begin(), [&](std::int64_t i) { return std::sqrt(squared[i]); });
  return result;
}

}  // namespace

double hausdorff_distance(const Tensor& a, const Tensor& b, const HausdorffOptions& options) {
  check_defined("hausdorff_distance", "a", a);
  if (a.dim() != 3) fail("hausdorff_distance: expected masks of shape (D, H, W), but got {}", to_string(a.shape()));
  check_shape("hausdorff_distance", "b", b, a.shape());
  if (std::isnan(options.percentile) || options.percentile < 0 || options.percentile > 100) {
    fail("hausdorff_distance: expected a percentile from 0 to 100, but got {}", options.percentile);
  }
  const Spacing spacing = {options.voxel_size[2], options.voxel_size[1], options.voxel_size[0]};
  for (const double length : spacing) {
    if (!std::isfinite(length) || length <= 0) fail("hausdorff_distance: a voxel size is above 0, but got {}", length);
  }

  const std::vector<std::int64_t> surface_a = surface(a);
  const std::vector<std::int64_t> surface_b = surface(b);
  if (surface_a.empty() || surface_b.empty()) return NAN;
  const Int3 size = segment::spatial_size(a.shape());
  std::vector<float> a_to_b = distances(surface_a, surface_b, size, spacing);
  std::vector<float> b_to_a = distances(surface_b, surface_a, size, spacing);
  return std::max(segment::percentile(a_to_b, options.percentile), segment::percentile(b_to_a, options.percentile));
}

}  // namespace voxgrad
