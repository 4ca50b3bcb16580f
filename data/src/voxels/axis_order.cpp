#include "voxels/axis_order.hpp"

#include <algorithm>
#include <cmath>
#include <voxgrad/rearrange.hpp>

namespace voxgrad::data {

AxisOrder::AxisOrder(const VolumeGeometry& geometry, const std::string& axes) : affine_(geometry.affine()) {
  const std::array<double, 3> voxel_size = geometry.voxel_size();
  // The cosine between a stored axis and a direction of the body. The affine's columns are W, H, D.
  const auto cosine = [&](std::int64_t stored, char direction) {
    const std::size_t letter = std::string_view("RASLPI").find(direction);
    return (letter < 3 ? 1 : -1) * affine_[letter % 3][2 - stored] / voxel_size[2 - stored];
  };
  double best = -1;
  std::array<std::int64_t, 3> order = {0, 1, 2};
  do {
    double fit = 0;
    for (int axis = 0; axis < 3; ++axis) fit += std::abs(cosine(order[axis], axes[axis]));
    if (fit > best) {
      best = fit;
      source_ = {order[0], order[1], order[2]};
    }
  } while (std::next_permutation(order.begin(), order.end()));

  for (int axis = 0; axis < 3; ++axis) {
    reversed_[axis] = cosine(source_[axis], axes[axis]) < 0;
    spacing_[axis] = voxel_size[2 - source_[axis]];
  }
}

Int3 AxisOrder::size(const Shape& stored) const {
  const Int3 size = spatial_size(stored);
  return {size[source_.d], size[source_.h], size[source_.w]};
}

std::array<double, 3> AxisOrder::position(Int3 voxel, const Shape& stored) const {
  std::array<double, 3> world = {affine_[0][3], affine_[1][3], affine_[2][3]};
  for (int axis = 0; axis < 3; ++axis) {
    const std::int64_t index = reversed_[axis] ? size(stored)[axis] - 1 - voxel[axis] : voxel[axis];
    for (int row = 0; row < 3; ++row) world[row] += affine_[row][2 - source_[axis]] * index;
  }
  return world;
}

Affine AxisOrder::to_stored(Int3 stored_size) const {
  Affine matrix = {{{}, {}, {}, {0, 0, 0, 1}}};
  for (int axis = 0; axis < 3; ++axis) {
    matrix[source_[axis]][axis] = reversed_[axis] ? -1 : 1;
    matrix[source_[axis]][3] = reversed_[axis] ? stored_size[source_[axis]] - 1 : 0;
  }
  return matrix;
}

Tensor AxisOrder::apply(const Tensor& stored) const {
  return reverse(stored.permute({0, 1 + source_.d, 1 + source_.h, 1 + source_.w})).contiguous();
}

Tensor AxisOrder::undo(const Tensor& oriented) const {
  Shape back(4);
  for (int axis = 0; axis < 3; ++axis) back[1 + source_[axis]] = 1 + axis;
  return reverse(oriented).permute(back).contiguous();
}

Tensor AxisOrder::reverse(const Tensor& oriented) const {
  Shape axes;
  for (int axis = 0; axis < 3; ++axis) {
    if (reversed_[axis]) axes.push_back(1 + axis);
  }
  return axes.empty() ? oriented : flip(oriented, axes);
}

}  // namespace voxgrad::data
