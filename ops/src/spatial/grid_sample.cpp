#include "kernels/grid_sample.hpp"

#include <algorithm>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/compare.hpp>
#include <voxgrad/grid_sample.hpp>
#include <voxgrad/indexing.hpp>
#include <voxgrad/math.hpp>
#include <voxgrad/rearrange.hpp>

#include "checks.hpp"
#include "hook_ops.hpp"
#include "layout.hpp"
#include "op_descriptor.hpp"

namespace voxgrad {
namespace {

using kernels::Sampling;

// A coordinate from -1 to 1 as a position among `size` voxels, moved inside them if the padding mode says so.
Tensor plain_position(const Sampling& sampling, const Tensor& coordinate, std::int64_t size) {
  const double low = sampling.align_corners ? 0 : -0.5;
  const std::int64_t span = sampling.align_corners ? size - 1 : size;
  Tensor position = (coordinate + 1) * 0.5 * span + low;
  if (sampling.outside == Sampling::Reflection && size > 1) {
    const Tensor distance = abs(position - low);
    position = low + abs(distance - round(distance / (2 * span)) * (2 * span));
  }
  if (sampling.outside != Sampling::Zeros) {
    position = where(position <= 0, 0, where(position >= size - 1, size - 1, position));
  }
  return sampling.nearest ? round(position) : position;
}

// grid_sample in plain ops: the sum, over the eight corners of each position's cell, of a weight times a voxel.
// It is what `create_graph` differentiates.
Tensor plain_grid_sample(const Sampling& sampling, const Tensor& x, const Tensor& grid) {
  std::vector<std::pair<Tensor, Tensor>> corners = {{zeros({}, DType::Int32), ones({}, x.dtype())}};  // index, weight
  for (std::int64_t axis = 2; axis < 5; ++axis) {
    const std::int64_t size = x.size(axis);
    const Tensor position = plain_position(sampling, flatten(grid.select(-1, 4 - axis), 1).unsqueeze(1), size);
    const Tensor before = floor(position.detach());
    std::vector<std::pair<Tensor, Tensor>> doubled;
    for (const int side : {0, 1}) {
      const Tensor voxel = before + side;
      const Tensor is_inside = (voxel >= 0) & (voxel < size);
      const Tensor own_index = where(is_inside, voxel, 0).to(DType::Int32);
      const Tensor own_weight = where(is_inside, side == 0 ? before + 1 - position : position - before, 0);
      for (const auto& [index, weight] : corners) doubled.emplace_back(index * size + own_index, weight * own_weight);
    }
    corners = std::move(doubled);
  }
  const Tensor voxels = flatten(x, 2);
  Tensor y = zeros({}, x.dtype());
  for (const auto& [index, weight] : corners) y = y + weight * gather(voxels, 2, index.expand({-1, x.size(1), -1}));
  return y.reshape({x.size(0), x.size(1), grid.size(1), grid.size(2), grid.size(3)});
}

// The kernels take the grid as a plane for each coordinate. A field that a network made lies so already.
Tensor planes_of(const Tensor& grid) { return grid.detach().permute({0, 4, 1, 2, 3}).contiguous(); }

// dx spreads each dy over its cell by the same weights;  dgrid is dy times the slope of x there.
Tensor sample_volume(const Sampling& sampling, const Tensor& x, const Tensor& grid, bool is_image) {
  static constexpr OpDescriptor op = {"grid_sample", Batch::FirstAxis, Window::Everything};
  const OpScope scope(op);
  const Tensor y = kernels::grid_sample(sampling, x.detach().contiguous(), planes_of(grid));
  const char* outside = sampling.outside == Sampling::Zeros    ? "zeros"
                        : sampling.outside == Sampling::Border ? "border"
                                                               : "reflection";
  const RecordOptions kept = {.saved = {x, grid},
                              .settings = {{"mode", sampling.nearest ? "nearest" : "linear", sampling.nearest},
                                           {"padding_mode", outside, sampling.outside != Sampling::Zeros},
                                           {"align_corners", sampling.align_corners, sampling.align_corners},
                                           {"is_image", is_image, false}}};
  return record(op, {x, grid}, y, kept, [sampling](Backward& back) {
    const Tensor& input = back.saved(0);
    const Tensor& positions = back.saved(1);
    if (back.is_recorded()) {
      const auto of_input = [&](const Tensor& moved) { return plain_grid_sample(sampling, moved, positions); };
      const auto of_grid = [&](const Tensor& moved) { return plain_grid_sample(sampling, input, moved); };
      if (back.needs(0)) back.give(0, recorded_gradient(of_input, input, back.dy()));
      if (back.needs(1)) back.give(1, recorded_gradient(of_grid, positions, back.dy()));
      return;
    }
    const Tensor planes = planes_of(positions);
    const Tensor dy = back.dy().contiguous();
    if (back.needs(0)) back.give(0, kernels::grid_sample_input_grad(sampling, input.shape(), planes, dy));
    if (!back.needs(1)) return;
    back.give(1, kernels::grid_sample_grid_grad(sampling, input.contiguous(), planes, dy).permute({0, 2, 3, 4, 1}));
  });
}

void check_arguments(const Tensor& x, const Tensor& grid, bool nearest) {
  nearest ? check_defined("grid_sample", "input", x) : check_floating("grid_sample", "input", x);
  check_floating("grid_sample", "the grid", grid);
  if ((x.dim() != 4 && x.dim() != 5) || grid.dim() != x.dim() || grid.size(0) != x.size(0) ||
      grid.size(-1) != x.dim() - 2) {
    fail(
        "grid_sample: expected an input (N, C, D, H, W) with a grid (N, D, H, W, 3), or (N, C, H, W) with (N, H, W, "
        "2), "
        "but got {} and {}",
        to_string(x.shape()), to_string(grid.shape()));
  }
  if (is_floating_point(x.dtype())) check_precision("grid_sample", "the grid, like the input,", grid, x.dtype());
  const Shape sizes(x.shape().begin() + 2, x.shape().end());
  if (count_elements(sizes) == 0 || count_elements(sizes) > INT32_MAX || std::ranges::max(sizes) > 1 << 24) {
    fail(
        "grid_sample: a channel must have from 1 to 2^31 - 1 voxels, and at most 2^24 along an axis, but the input is "
        "{}",
        to_string(x.shape()));
  }
}

}  // namespace

Tensor grid_sample(const Tensor& x, const Tensor& grid, const GridSampleOptions& options) {
  const Sampling sampling = {.nearest = options.mode == GridSampleMode::Nearest,
                             .outside = options.padding_mode == GridPaddingMode::Zeros    ? Sampling::Zeros
                                        : options.padding_mode == GridPaddingMode::Border ? Sampling::Border
                                                                                          : Sampling::Reflection,
                             .align_corners = options.align_corners};
  check_arguments(x, grid, sampling.nearest);
  const DType dtype = grid.dtype() == DType::Float64 ? DType::Float64 : working_dtype(x.dtype());
  if (x.dim() == 5) return sample_volume(sampling, x.to(dtype), grid.to(dtype), /*is_image=*/false).to(x.dtype());
  // An image is a volume one voxel deep, read at z = 0.
  const Tensor at_depth_0 = pad(grid.to(dtype), {0, 1}).unsqueeze(1);
  return sample_volume(sampling, x.to(dtype).unsqueeze(2), at_depth_0, /*is_image=*/true).squeeze(2).to(x.dtype());
}

// Each coordinate is a sum of one term for each axis, so only the last addition is as large as the grid.
Tensor affine_grid(const Tensor& theta, const Shape& size, bool align_corners) {
  check_floating("affine_grid", "theta", theta);
  const std::int64_t axes = std::ssize(size) - 2;
  if ((axes != 2 && axes != 3) || theta.shape() != Shape{size[0], axes, axes + 1} || std::ranges::min(size) < 1) {
    fail(
        "affine_grid: expected theta (N, 3, 4) with a size (N, C, D, H, W), or (N, 2, 3) with (N, C, H, W), and sizes "
        "from 1 up, but got {} and {}",
        to_string(theta.shape()), to_string(size));
  }
  const Tensor wide = theta.to(working_dtype(theta.dtype()));
  Shape column = {size[0], axes};  // (N, 3, 1, 1, 1)
  column.resize(size.size(), 1);
  Tensor planes = wide.select(2, axes).reshape(column);
  for (std::int64_t axis = 2; axis < std::ssize(size); ++axis) {
    const double edge = align_corners && size[axis] > 1 ? 1 : 1 - 1 / static_cast<double>(size[axis]);
    Shape along_axis(size.size(), 1);
    along_axis[axis] = size[axis];
    const Tensor positions = linspace(-edge, edge, size[axis], wide.dtype()).reshape(along_axis);
    planes = planes + wide.select(2, axes + 1 - axis).reshape(column) * positions;
  }
  return planes.permute(axes == 3 ? Shape{0, 2, 3, 4, 1} : Shape{0, 2, 3, 1});
}

}  // namespace voxgrad
