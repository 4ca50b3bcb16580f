// Nearest neighbours are found with a k-d tree of the surface's points in world space. So the time depends on the
// surfaces' areas and not on how far apart they lie, and a sheared grid needs no special treatment.
#include "metrics/surface.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <voxgrad/parallel.hpp>

#include "voxels/affine.hpp"
#include "voxels/statistics.hpp"

namespace voxgrad::segment {
namespace {

/// A binary tree of bounding boxes. Node 1 holds all the points, and nodes 2n and 2n + 1 each hold half of node n's.
class KdTree {
 public:
  explicit KdTree(std::vector<Point> points) : points_(std::move(points)), bounds_(4 * points_.size() / leaf_size + 2) {
    build(1, 0, points_.size());
  }

  double distance_to(const Point& query) const {
    double nearest_squared = INFINITY;
    search(query, 1, 0, points_.size(), nearest_squared);
    return std::sqrt(nearest_squared);
  }

 private:
  static constexpr std::size_t leaf_size = 32;

  struct Bounds {
    Point low;
    Point high;
  };

  static double squared_distance(const Point& query, const Point& low, const Point& high) {
    double sum = 0;
    for (int axis = 0; axis < 3; ++axis) {
      const double gap = query[axis] - std::min(std::max(query[axis], low[axis]), high[axis]);
      sum += gap * gap;
    }
    return sum;
  }

  void build(std::size_t node, std::size_t begin, std::size_t end) {
    Bounds& box = bounds_[node] = {points_[begin], points_[begin]};
    int longest = 0;
    for (int axis = 0; axis < 3; ++axis) {
      for (std::size_t i = begin; i < end; ++i) {
        box.low[axis] = std::min(box.low[axis], points_[i][axis]);
        box.high[axis] = std::max(box.high[axis], points_[i][axis]);
      }
      if (box.high[axis] - box.low[axis] > box.high[longest] - box.low[longest]) longest = axis;
    }
    if (end - begin <= leaf_size) return;
    const std::size_t middle = (begin + end) / 2;
    std::nth_element(points_.begin() + begin, points_.begin() + middle, points_.begin() + end,
                     [longest](const Point& a, const Point& b) { return a[longest] < b[longest]; });
    build(2 * node, begin, middle);
    build(2 * node + 1, middle, end);
  }

  void search(const Point& query, std::size_t node, std::size_t begin, std::size_t end, double& nearest_squared) const {
    if (end - begin <= leaf_size) {
      for (std::size_t i = begin; i < end; ++i) {
        nearest_squared = std::min(nearest_squared, squared_distance(query, points_[i], points_[i]));
      }
      return;
    }
    // The nearer child goes first, since what it finds usually rules the other out.
    const std::array<std::size_t, 3> cuts = {begin, (begin + end) / 2, end};
    std::array<double, 2> gaps = {};
    for (const int child : {0, 1}) {
      gaps[child] = squared_distance(query, bounds_[2 * node + child].low, bounds_[2 * node + child].high);
    }
    const int nearer = gaps[1] < gaps[0] ? 1 : 0;
    for (const int child : {nearer, 1 - nearer}) {
      if (gaps[child] < nearest_squared) search(query, 2 * node + child, cuts[child], cuts[child + 1], nearest_squared);
    }
  }

  std::vector<Point> points_;
  std::vector<Bounds> bounds_;
};

double directed_distance(const Surface& from, const Surface& to, Int3 size, const Affine& affine, double percent) {
  const auto position = [&](std::int64_t offset) {
    const Int3 voxel = voxel_at(offset, size);
    return map_point(affine, {1.0 * voxel.w, 1.0 * voxel.h, 1.0 * voxel.d});
  };
  // A voxel that is on both surfaces has distance 0, and needs no search.
  Surface apart;
  std::set_difference(from.begin(), from.end(), to.begin(), to.end(), std::back_inserter(apart));
  if (apart.empty()) return 0;

  std::vector<Point> points(to.size());
  std::transform(to.begin(), to.end(), points.begin(), position);
  const KdTree tree(std::move(points));
  std::vector<float> distances(from.size());
  constexpr std::int64_t per_task = 1024;
  parallel_for((std::ssize(apart) + per_task - 1) / per_task, [&](std::int64_t task) {
    const auto end = std::min<std::int64_t>((task + 1) * per_task, std::ssize(apart));
    for (std::int64_t i = task * per_task; i < end; ++i) distances[i] = tree.distance_to(position(apart[i]));
  });
  return percentile(distances, percent);
}

}  // namespace

double surface_distance(const Surface& a, const Surface& b, Int3 size, const Affine& affine, double percent) {
  if (a.empty() || b.empty()) return NAN;
  return std::max(directed_distance(a, b, size, affine, percent), directed_distance(b, a, size, affine, percent));
}

}  // namespace voxgrad::segment
