#pragma once
#include <cstdint>
#include <voxgrad/arguments.hpp>

namespace voxgrad {

enum class InterpolateMode {
  Nearest,       ///< the voxel at floor(position / scale)
  NearestExact,  ///< the voxel whose centre is nearest: the one for labels
  Bilinear,      ///< for images (N, C, H, W)
  Trilinear,     ///< for volumes (N, C, D, H, W)
};

/// Give `size` or `scale_factor`: one number, or one for each axis after the channels.
struct InterpolateOptions {
  OneOrMany<std::int64_t> size = {};
  OneOrMany<double> scale_factor = {};
  InterpolateMode mode = InterpolateMode::Nearest;
  bool align_corners = false;  ///< linear modes: line up the corner voxels' centres, and not their outer edges
};

/// Resizes volumes (N, C, D, H, W) or images (N, C, H, W). The nearest modes take any dtype.
Tensor interpolate(const Tensor& x, const InterpolateOptions& options);

}  // namespace voxgrad
