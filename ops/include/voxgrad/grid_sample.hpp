// Warping: reading a volume at positions that another tensor gives.
#pragma once
#include <voxgrad/tensor.hpp>

namespace voxgrad {

enum class GridSampleMode {
  Bilinear,  ///< linear along each axis; for volumes too, as in PyTorch
  Nearest,
};

/// What lies outside the input.
enum class GridPaddingMode { Zeros, Border, Reflection };

struct GridSampleOptions {
  GridSampleMode mode = GridSampleMode::Bilinear;
  GridPaddingMode padding_mode = GridPaddingMode::Zeros;
  bool align_corners = false;  ///< -1 and 1 are the centres of the corner voxels, and not their outer edges
};

/// Reads x (N, C, D, H, W) at the positions in `grid` (N, D', H', W', 3), and gives (N, C, D', H', W'). A position is
/// (x, y, z), which run along W, H and D, each from -1 to 1. Images (N, C, H, W) take a grid (N, H', W', 2).
/// Both x and the grid get gradients. `Nearest` takes an x of any dtype.
Tensor grid_sample(const Tensor& x, const Tensor& grid, const GridSampleOptions& options = {});

/// The grid that maps each output position p to theta (p, 1), for an output of shape `size`.
/// `theta` is (N, 3, 4) for volumes (N, C, D, H, W), and (N, 2, 3) for images (N, C, H, W).
Tensor affine_grid(const Tensor& theta, const Shape& size, bool align_corners = false);

}  // namespace voxgrad
