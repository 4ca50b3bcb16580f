// Reading a volume between its voxels. All tensors are contiguous and have one dtype, float32 or float64:
// x is (N, C, D, H, W), y and dy are (N, C, D', H', W'), and the grid is (N, 3, D', H', W'), a plane each for x, y and
// z.
#pragma once
#include <voxgrad/tensor.hpp>

namespace voxgrad::kernels {

struct Sampling {
  enum Outside { Zeros, Border, Reflection };
  bool nearest = false;
  Outside outside = Zeros;
  bool align_corners = false;
};

Tensor grid_sample(const Sampling& sampling, const Tensor& x, const Tensor& grid);
Tensor grid_sample_input_grad(const Sampling& sampling, const Shape& x_shape, const Tensor& grid, const Tensor& dy);
Tensor grid_sample_grid_grad(const Sampling& sampling, const Tensor& x, const Tensor& grid, const Tensor& dy);

}  // namespace voxgrad::kernels
