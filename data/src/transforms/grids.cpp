// The spatial transforms that choose a new grid for a sample, by exchanging, reversing or resampling its axes.
#include <algorithm>
#include <cmath>
#include <voxgrad/spatial_transforms.hpp>

#include "fail.hpp"
#include "folders/limits.hpp"
#include "transforms/working_sample.hpp"
#include "voxels/affine.hpp"
#include "voxels/axis_order.hpp"
#include "voxels/resize.hpp"

namespace voxgrad {
namespace {

using namespace data;
using detail::fixed_step, detail::identify, detail::require, detail::WorkingSample;

detail::TransformStep orient(const std::string& axcodes) {
  std::string lines;  // the letters, with each replaced by its opposite if that is R, A or S
  for (const char letter : axcodes) lines += letter == 'L' ? 'R' : letter == 'P' ? 'A' : letter == 'I' ? 'S' : letter;
  require(std::ranges::is_permutation(lines, standard_axes), "Orientation",
          fmt::format("one of R and L, one of A and P, and one of S and I, but got \"{}\"", axcodes));
  return fixed_step("Orientation " + axcodes, [axcodes](WorkingSample& work) {
    const AxisOrder order(work.geometry(), axcodes);
    const Int3 size = work.size();
    work.remap(order.size({size.d, size.h, size.w}), order.to_stored(size));
  });
}

/// Axes at right angles, with these lengths, that follow those of `to_world` (by Gram and Schmidt's method).
Affine orthogonal_axes(const Affine& to_world, const Lengths& lengths) {
  std::array<Point, 3> directions = {};
  Affine axes = to_world;
  for (int axis = 0; axis < 3; ++axis) {
    Point& own = directions[axis] = {to_world[0][axis], to_world[1][axis], to_world[2][axis]};
    for (int earlier = 0; earlier < axis; ++earlier) {
      const Point& other = directions[earlier];
      const double along = own[0] * other[0] + own[1] * other[1] + own[2] * other[2];
      for (int row = 0; row < 3; ++row) own[row] -= along * other[row];
    }
    const double length = std::hypot(own[0], own[1], own[2]);
    for (int row = 0; row < 3; ++row) {
      own[row] /= length;
      axes[row][axis] = own[row] * lengths[axis];
    }
  }
  return axes;
}

void change_spacing(WorkingSample& work, Double3 pixdim, const SpacingOptions& options) {
  Lengths lengths = {};
  for (int axis = 0; axis < 3; ++axis) {
    const double own = work.geometry().voxel_size()[2 - axis];
    const bool stays = pixdim[axis] <= 0 || std::abs(pixdim[axis] - own) <= 1e-3 * std::min(1.0, 10 * own);
    lengths[axis] = stays ? own : pixdim[axis];
  }
  const Affine to_world = reverse_inputs(work.geometry().affine());
  Affine to_old = multiply(invert(to_world), orthogonal_axes(to_world, lengths));
  for (int row = 0; row < 3; ++row) to_old[row][3] = 0;
  const Affine to_new = without_rounding_noise(invert(to_old));

  // The new grid spans the centres of the old corner voxels. Without a shear, the first corner is lowest on every axis.
  const Int3 old = work.size();
  std::vector<Point> corners;
  for_each_voxel(2, [&](Int3 side, std::int64_t) {
    corners.push_back(map_point(to_new, {side.d * (old.d - 1.0), side.h * (old.h - 1.0), side.w * (old.w - 1.0)}));
  });
  Point lowest = {};
  Point sizes = {};
  for (int axis = 0; axis < 3; ++axis) {
    const auto [low, high] = std::ranges::minmax(corners, {}, [&](const Point& corner) { return corner[axis]; });
    lowest[axis] = low[axis];
    sizes[axis] = std::nearbyint(high[axis] - low[axis] + 1);
  }
  if (!(sizes[0] * sizes[1] * sizes[2] <= max_voxels)) {
    fail("Spacing: the result would have {} x {} x {} voxels, past the limit of {}; is the scan's unit wrong?",
         sizes[0], sizes[1], sizes[2], max_voxels);
  }
  // As in MONAI, the grid starts at the corner that is lowest on every axis, and is centred if there is none. Even the
  // rounding in an oblique scan's header is usually enough of a shear for that.
  Point start = lowest;
  const auto is_lowest = [&](const Point& p) {
    return std::max({p[0] - lowest[0], p[1] - lowest[1], p[2] - lowest[2]}) <= 1e-8;
  };
  if (std::ranges::none_of(corners, is_lowest)) {
    start = map_point(to_new, {old.d / 2.0, old.h / 2.0, old.w / 2.0});
    for (int axis = 0; axis < 3; ++axis) start[axis] -= sizes[axis] / 2;
  }
  work.suggest_modes(options.padding_mode, options.label_mode);
  work.remap(Int3(sizes[0], sizes[1], sizes[2]), without_rounding_noise(multiply(to_old, translation(start))));
}

void resize_sample(WorkingSample& work, Int3 size) {
  const Int3 from = work.size();
  if (from == size) return;
  Affine to_old = identity_affine;
  for (int axis = 0; axis < 3; ++axis) {
    to_old[axis][axis] = static_cast<double>(from[axis]) / size[axis];
    to_old[axis][3] = source_position(0, from[axis], size[axis]);
  }
  Sample sample = work.view();
  const auto resize_image = [&](const Tensor& image) { return resize(image, size, {.end = size}); };
  const auto resize_mask = [&](const Tensor& mask) {
    return apply_warp({.labels = mask}, {.size = size, .stages = {{.matrix = to_old}}, .label_mode = LabelMode::Vote})
        .labels;
  };
  sample.image = resize_image(sample.image);
  sample.labels = detail::move_target(sample.labels, resize_mask, resize_image);
  sample.geometry =
      VolumeGeometry::from_affine(reverse_inputs(multiply(reverse_inputs(sample.geometry.affine()), to_old)));
  work.replace(sample);
}

void check_axes(std::string_view name, const Shape& axes) {
  for (const std::int64_t axis : axes) {
    require(axis >= -3 && axis < 3, name, fmt::format("axes from 0 (D) to 2 (W), but got {}", axis));
  }
}

void flip_axes(WorkingSample& work, const Shape& axes) {
  Affine matrix = identity_affine;
  for (const std::int64_t given : axes) {
    const std::int64_t axis = (given + 3) % 3;
    matrix[axis][axis] = -1;
    matrix[axis][3] = work.size()[axis] - 1;
  }
  work.remap(work.size(), matrix);
}

}  // namespace

Orientation::Orientation(const std::string& axcodes) : Transform(orient(axcodes)) {}

Spacing::Spacing(Double3 pixdim, const SpacingOptions& options)
    : Transform(fixed_step(identify("Spacing", pixdim, options.padding_mode, options.label_mode),
                           [=](WorkingSample& work) { change_spacing(work, pixdim, options); })) {
  require(std::isfinite(pixdim.d + pixdim.h + pixdim.w), "Spacing", "a finite pixdim");
}

AntialiasedResize::AntialiasedResize(Int3 spatial_size)
    : Transform(fixed_step(identify("AntialiasedResize", spatial_size),
                           [=](WorkingSample& work) { resize_sample(work, spatial_size); })) {
  detail::require_size("AntialiasedResize", spatial_size);
}

Flip::Flip(const Shape& spatial_axis)
    : Transform(
          fixed_step(identify("Flip", spatial_axis), [=](WorkingSample& work) { flip_axes(work, spatial_axis); })) {
  check_axes("Flip", spatial_axis);
}

RandFlip::RandFlip(const RandFlipOptions& options)
    : Transform(detail::random_step("RandFlip", options.prob, [=](WorkingSample& work, Generator& /*generator*/) {
        flip_axes(work, options.spatial_axis);
      })) {
  check_axes("RandFlip", options.spatial_axis);
}

AffineResample::AffineResample(const Affine& matrix, const AffineResampleOptions& options)
    : Transform(
          fixed_step(identify("AffineResample", matrix, options.spatial_size, options.padding_mode, options.label_mode),
                     [=](WorkingSample& work) {
                       work.set_modes(options.padding_mode, options.label_mode);
                       work.remap(options.spatial_size.value_or(work.size()), matrix);
                     })) {
  require(std::isnormal(voxel_volume(matrix)) && std::isfinite(matrix[0][3] + matrix[1][3] + matrix[2][3]),
          "AffineResample", "a finite matrix with three independent axes");
  detail::require_size("AffineResample", options.spatial_size.value_or(1));
}

}  // namespace voxgrad
