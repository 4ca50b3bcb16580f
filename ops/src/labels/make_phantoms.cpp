#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <voxgrad/make_phantoms.hpp>

#include "fail.hpp"
#include "layout.hpp"

namespace voxgrad {
namespace {

constexpr std::int32_t ball = 1;
constexpr std::int32_t tube = 2;
constexpr std::int32_t hollow_ball = 2;
constexpr double cavity_radius = 3;
constexpr double ball_share = 0.06;
constexpr double tube_share = 0.05;
constexpr float noise = 0.25F;
/// Shapes keep this many voxels apart, until so many tries in a row have found no room.
constexpr double gap = 1.5;
constexpr int tries = 20;

using Point = std::array<double, 3>;

/// The points within `radius` of the line from centre - half * direction to centre + half * direction.
/// With `half` = 0 that is a ball.
struct Capsule {
  Point centre = {};
  Point direction = {};
  double half = 0;
  double radius = 0;
};

/// Shapes have the same size in voxels in any volume that has room for them.
double scale_for(Int3 size) { return std::clamp(std::max({size.d, size.h, size.w}) / 24.0, 0.4, 1.0); }

/// A point that keeps `margin` from the borders, as far as the size allows.
Point draw_centre(Int3 size, double margin, Generator& generator) {
  Point centre = {};
  for (int axis = 0; axis < 3; ++axis) {
    const double kept = std::min(margin, (size[axis] - 1) / 2.0);
    centre[axis] = kept + generator.uniform() * (size[axis] - 1 - 2 * kept);
  }
  return centre;
}

Capsule draw_shape(std::int32_t label, Int3 size, Generator& generator) {
  const double scale = scale_for(size);
  Capsule shape;
  shape.radius = scale * (label == ball ? generator.uniform(4.5, 6.5) : generator.uniform(1.6, 2.4));
  shape.half = label == ball ? 0 : scale * generator.uniform(8, 14);
  for (double& component : shape.direction) component = generator.normal();
  const double length = std::hypot(shape.direction[0], shape.direction[1], shape.direction[2]);
  for (double& component : shape.direction) component /= length;
  // A ball that the border had cut to a sliver could not be told from a tube.
  shape.centre = draw_centre(size, 0.7 * shape.radius, generator);
  return shape;
}

/// Whether `visit(index)` holds for each voxel within `radius` of the shape's line. Stops at the first that fails.
template <class Visit>
bool all_voxels(const Capsule& shape, double radius, Int3 size, const Visit& visit) {
  Int3 first;
  Int3 last;
  for (int axis = 0; axis < 3; ++axis) {
    const double reach = radius + shape.half * std::abs(shape.direction[axis]);
    first[axis] = std::max<std::int64_t>(0, std::ceil(shape.centre[axis] - reach));
    last[axis] = std::min<std::int64_t>(size[axis] - 1, std::floor(shape.centre[axis] + reach));
  }
  for (std::int64_t d = first.d; d <= last.d; ++d) {
    for (std::int64_t h = first.h; h <= last.h; ++h) {
      for (std::int64_t w = first.w; w <= last.w; ++w) {
        const Point p = {d - shape.centre[0], h - shape.centre[1], w - shape.centre[2]};
        const double along = p[0] * shape.direction[0] + p[1] * shape.direction[1] + p[2] * shape.direction[2];
        const double nearest = std::clamp(along, -shape.half, shape.half);
        // |p - nearest * direction|^2
        const double distance2 = p[0] * p[0] + p[1] * p[1] + p[2] * p[2] - nearest * (2 * along - nearest);
        if (distance2 <= radius * radius && !visit((d * size.h + h) * size.w + w)) return false;
      }
    }
  }
  return true;
}

bool has_room(std::span<const std::int32_t> labels, const Capsule& shape, Int3 size) {
  return all_voxels(shape, shape.radius + gap, size, [&](std::int64_t i) { return labels[i] == 0; });
}

/// Paints shapes on the background until they hold `wanted` voxels. Returns how many they hold.
std::int64_t scatter(std::span<std::int32_t> labels, Int3 size, std::int32_t label, std::int64_t wanted,
                     Generator& generator) {
  std::int64_t painted = 0;
  for (int failures = 0; painted < wanted;) {
    const Capsule shape = draw_shape(label, size, generator);
    if (!has_room(labels, shape, size) && ++failures < tries) continue;
    failures = 0;
    all_voxels(shape, shape.radius, size, [&](std::int64_t i) {
      if (labels[i] == 0) {
        labels[i] = label;
        ++painted;
      }
      return true;
    });
  }
  return painted;
}

/// Paints balls on an empty volume for as long as there is room, solid and hollow ones by turns. Returns how many.
int scatter_solid_and_hollow(std::span<std::int32_t> labels, Int3 size, Generator& generator) {
  std::ranges::fill(labels, 0);
  const double scale = scale_for(size);
  const std::int64_t first_hollow = generator.below(2);
  int count = 0;
  for (int failures = 0; failures < tries;) {
    // Both kinds are sized and placed alike, so nothing on the outside gives the kind away. No border cuts a cavity.
    Capsule shape = {.radius = scale * generator.uniform(6.5, 7.5)};
    shape.centre = draw_centre(size, scale * (cavity_radius + 1), generator);
    ++failures;
    if (!has_room(labels, shape, size)) continue;
    const auto paint = [&](double radius, std::int32_t label) {
      all_voxels(shape, radius, size, [&](std::int64_t i) {
        labels[i] = label;
        return true;
      });
    };
    const bool is_hollow = count++ % 2 == first_hollow;
    paint(shape.radius, is_hollow ? hollow_ball : ball);
    if (is_hollow) paint(scale * cavity_radius, 0);
    failures = 0;
  }
  return count;
}

/// `draw(volume)` paints one volume's labels. The images are then noise, plus 1 wherever there is a label.
template <class Draw>
LabeledBatch phantoms_from(const char* name, std::int64_t count, Int3 size, Generator& generator, const Draw& draw) {
  if (count < 0 || std::min({size.d, size.h, size.w}) < 1) {
    fail("{}: expected a count of 0 or more and sizes of 1 or more, but got {} of {}", name, count, to_string(size));
  }
  LabeledBatch batch = {.images = randn({count, 1, size.d, size.h, size.w}, DType::Float32, generator),
                        .labels = zeros({count, size.d, size.h, size.w}, DType::Int32)};
  const std::int64_t voxels = size.product();
  const std::span labels(elements_to_write<std::int32_t>(batch.labels), count * voxels);
  for (std::int64_t n = 0; n < count; ++n) draw(labels.subspan(n * voxels, voxels));
  auto* const images = elements_to_write<float>(batch.images);
  for (std::size_t i = 0; i < labels.size(); ++i) images[i] = noise * images[i] + (labels[i] != 0 ? 1.0F : 0.0F);
  return batch;
}

}  // namespace

LabeledBatch make_phantoms(std::int64_t count, Int3 size, Generator& generator) {
  return phantoms_from("make_phantoms", count, size, generator, [&](std::span<std::int32_t> volume) {
    const std::int64_t voxels = size.product();
    const std::int64_t in_balls = scatter(volume, size, ball, std::ceil(ball_share * voxels), generator);
    // Half of what is left bounds the wish, for a volume so small that one ball nearly fills it.
    const std::int64_t wanted = std::min<std::int64_t>(std::ceil(tube_share * voxels), (voxels - in_balls) / 2);
    scatter(volume, size, tube, wanted, generator);
  });
}

LabeledBatch make_hollow_phantoms(std::int64_t count, Int3 size, Generator& generator) {
  return phantoms_from("make_hollow_phantoms", count, size, generator, [&](std::span<std::int32_t> volume) {
    // A first ball in the middle of a small volume leaves no room for one of the other kind.
    for (int attempt = 0; attempt < 5 * tries; ++attempt) {
      if (scatter_solid_and_hollow(volume, size, generator) >= 2) return;
    }
  });
}

}  // namespace voxgrad
