#include "folders/grid_match.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "voxels/affine.hpp"

namespace voxgrad::data {
namespace {

VolumeGeometry placed_by(const Affine& affine) { return {.sform = affine, .sform_code = 1}; }

/// One way to lay a mask over a scan, given an affine for each.
class Overlay {
 public:
  Overlay(const Shape& mask_shape, const Affine& mask, const Shape& scan_shape, const Affine& scan)
      : mask_shape_(mask_shape),
        size_(spatial_size(scan_shape)),
        scan_(scan),
        reorder_(placed_by(multiply(invert(scan), mask)), standard_axes) {}

  /// It orients the mask in a world whose axes are the scan's own x, y and z.
  const AxisOrder& reorder() const { return reorder_; }
  bool has_same_size() const { return reorder_.size(mask_shape_) == size_; }

  /// Where a voxel of the reordered mask lies in the world, and where the scan's voxel of the same index does.
  Point in_mask(Int3 voxel) const { return map_point(scan_, reorder_.position(voxel, mask_shape_)); }
  Point in_scan(Int3 voxel) const { return map_point(scan_, {1.0 * voxel.w, 1.0 * voxel.h, 1.0 * voxel.d}); }

  /// The greatest distance between matching voxels, in millimetres. It is always reached at a corner.
  double greatest_distance() const {
    double most = 0;
    for_each_voxel(2, [&](Int3 side, std::int64_t) {
      const Int3 corner(side.d * (size_.d - 1), side.h * (size_.h - 1), side.w * (size_.w - 1));
      const double apart = distance(in_mask(corner), in_scan(corner));
      most = std::isnan(apart) ? INFINITY : std::max(most, apart);
    });
    return most;
  }

  double tolerance() const { return 0.25 * std::ranges::min(placed_by(scan_).voxel_size()); }
  bool matches() const { return has_same_size() && greatest_distance() <= tolerance(); }

 private:
  Shape mask_shape_;
  Int3 size_;
  Affine scan_;
  AxisOrder reorder_;
};

Affine by_qform(VolumeGeometry geometry) {
  geometry.sform_code = 0;
  return geometry.affine();
}

/// Every placement that an editor may have read from the scan's header.
std::vector<Affine> placements_of(const VolumeGeometry& scan) {
  std::vector<Affine> placements = {scan.affine()};
  if (scan.qform_code > 0) placements.push_back(by_qform(scan));
  if (scan.sform_code > 0 && std::isnormal(voxel_volume(scan.sform))) {
    // ITK cannot hold a shear. It may take the nearest rotation from the sform, and the voxel size from the spacing.
    VolumeGeometry rigid = VolumeGeometry::from_affine(scan.sform);
    for (int row = 0; row < 3; ++row) {
      for (int axis = 0; axis < 3; ++axis) rigid.qform[row][axis] *= scan.spacing[axis] / rigid.spacing[axis];
    }
    rigid.unit = scan.unit;
    placements.push_back(by_qform(rigid));
  }
  return placements;
}

std::optional<AxisOrder> match_placements(const VolumeHeader& mask, const VolumeHeader& scan) {
  std::vector<Affine> of_mask = {mask.geometry.affine()};
  if (mask.geometry.qform_code > 0 && scan.geometry.sform_code == 0) of_mask.push_back(by_qform(mask.geometry));
  for (const Affine& mask_affine : of_mask) {
    for (const Affine& scan_affine : placements_of(scan.geometry)) {
      const Overlay overlay(mask.shape, mask_affine, scan.shape, scan_affine);
      if (overlay.matches()) return overlay.reorder();
    }
  }
  return std::nullopt;
}

VolumeHeader in_unit(VolumeHeader grid, LengthUnit unit) {
  grid.geometry.unit = unit;
  return grid;
}

std::string_view unit_name(LengthUnit unit) {
  return unit == LengthUnit::Meter ? "metres" : unit == LengthUnit::Micron ? "microns" : "millimetres";
}

bool has_same_voxels(const Point& a, const Point& b) { return distance(a, b) <= 1e-3 * std::ranges::max(b); }

}  // namespace

bool has_placement(const VolumeGeometry& geometry) { return geometry.qform_code > 0 || geometry.sform_code > 0; }

std::optional<AxisOrder> match_grid(const VolumeHeader& mask, const VolumeHeader& scan) {
  const AxisOrder as_stored({}, standard_axes);
  const bool has_same_size = spatial_size(mask.shape) == spatial_size(scan.shape);
  if (has_same_size && !has_placement(mask.geometry)) return as_stored;

  if (auto found = match_placements(mask, scan)) return found;
  if (mask.geometry.unit == LengthUnit::Unknown || scan.geometry.unit == LengthUnit::Unknown) {
    if (auto found = match_placements(in_unit(mask, scan.geometry.unit), scan)) return found;
  }
  // Each editor makes up its own placement for a scan that has none.
  if (has_same_size && !has_placement(scan.geometry) &&
      has_same_voxels(mask.geometry.voxel_size(), scan.geometry.voxel_size())) {
    return as_stored;
  }
  return std::nullopt;
}

VolumeHeader part_of(const VolumeHeader& scan, const Box& box) {
  const Affine shift = translation({1.0 * box.begin.w, 1.0 * box.begin.h, 1.0 * box.begin.d});
  return {{1, box.size().d, box.size().h, box.size().w}, placed_by(multiply(scan.geometry.affine(), shift))};
}

std::optional<PartOfGrid> match_part(const VolumeHeader& mask, const VolumeHeader& scan) {
  if (!has_placement(mask.geometry) || !has_placement(scan.geometry)) return std::nullopt;
  for (const Affine& placement : placements_of(scan.geometry)) {
    const AxisOrder reorder = Overlay(mask.shape, mask.geometry.affine(), scan.shape, placement).reorder();
    const Point first = reorder.position(0, mask.shape);
    if (!(distance(first, {}) < 1e6)) continue;
    Box box;
    for (int axis = 0; axis < 3; ++axis) {
      box.begin[axis] = std::llround(first[2 - axis]);
      box.end[axis] = box.begin[axis] + reorder.size(mask.shape)[axis];
    }
    if (match_placements(mask, part_of({scan.shape, placed_by(placement)}, box))) return PartOfGrid{reorder, box};
  }
  return std::nullopt;
}

std::string describe_mismatch(const VolumeHeader& mask, const VolumeHeader& scan, const std::string& scan_name) {
  const Overlay overlay(mask.shape, mask.geometry.affine(), scan.shape, scan.geometry.affine());
  if (!overlay.has_same_size() && spatial_size(mask.shape) != spatial_size(scan.shape)) {
    return fmt::format("has {} voxels, but {} has {}", describe_size(mask.shape), scan_name, describe_size(scan.shape));
  }
  if (match_placements(in_unit(mask, scan.geometry.unit), scan)) {
    return fmt::format("has the same numbers in its header as {}, but its unit is {} and not {}", scan_name,
                       unit_name(mask.geometry.unit), unit_name(scan.geometry.unit));
  }

  const Point origin = overlay.in_mask(0);
  const Point sides = {distance(overlay.in_mask({0, 0, 1}), origin), distance(overlay.in_mask({0, 1, 0}), origin),
                       distance(overlay.in_mask({1, 0, 0}), origin)};
  Affine moved = mask.geometry.affine();
  for (int row = 0; row < 3; ++row) moved[row][3] = scan.geometry.affine()[row][3];
  std::string cause = "the orientation of its axes differs";
  if (!has_same_voxels(sides, scan.geometry.voxel_size())) {
    cause = fmt::format("its spacing is {:.5g} mm and not {:.5g}", fmt::join(sides, " x "),
                        fmt::join(scan.geometry.voxel_size(), " x "));
  } else if (Overlay(mask.shape, moved, scan.shape, scan.geometry.affine()).matches()) {
    cause = "its origin differs";
  }
  return fmt::format("lies up to {:.3g} mm from {}: {}", overlay.greatest_distance(), scan_name, cause);
}

std::string describe_size(const Shape& shape) { return fmt::format("{} x {} x {}", shape[3], shape[2], shape[1]); }

}  // namespace voxgrad::data
