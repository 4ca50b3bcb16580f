// Pooling of volumes (N, C, D, H, W).
#pragma once
#include <voxgrad/shape.hpp>
#include <voxgrad/tensor.hpp>

namespace voxgrad {

struct MaxPoolOptions {
  Int3 stride = 0;   ///< 0 is the kernel size
  Int3 padding = 0;  ///< at most half the kernel; never chosen as a maximum
  Int3 dilation = 1;
  bool ceil_mode = false;  ///< keep a last window that hangs over the end
};

/// The largest element of each window, or NaN if it holds one. The gradient goes to the first largest.
/// Max pooling takes any dtype, so it can also dilate a mask.
Tensor max_pool3d(const Tensor& x, Int3 kernel_size, const MaxPoolOptions& options = {});

struct AvgPoolOptions {
  Int3 stride = 0;                ///< 0 is the kernel size
  Int3 padding = 0;               ///< zeros; at most half the kernel
  bool ceil_mode = false;         ///< keep a last window that hangs over the end
  bool count_include_pad = true;  ///< whether the padding counts in the divisor
};

/// The mean of each window.
Tensor avg_pool3d(const Tensor& x, Int3 kernel_size, const AvgPoolOptions& options = {});

/// Average pooling with windows that cut any volume into `output_size` parts. A size of 1 is the global mean.
Tensor adaptive_avg_pool3d(const Tensor& x, Int3 output_size);
/// Max pooling over the same windows.
Tensor adaptive_max_pool3d(const Tensor& x, Int3 output_size);

}  // namespace voxgrad
