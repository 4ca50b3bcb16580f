// Reading an image and its classes along a turned, scaled and shifted grid.
#pragma once
#include <array>
#include <cstdint>

#include "voxels/grid.hpp"

namespace voxgrad::segment {

/// The class of a voxel that has no label.
constexpr std::int16_t ignored_class = -1;

using Matrix = std::array<std::array<double, 3>, 3>;

/// Voxel v of the result shows position matrix * v + shift of the source.
struct Warp {
  Matrix matrix = {};
  std::array<double, 3> shift = {};
};

/// A borrowed case: contiguous (C, D, H, W) and (D, H, W). With no channels it is classes alone.
template <class Value, class Class>
struct CaseBuffers {
  Int3 size = 0;
  std::int64_t channels = 0;
  Value* image = nullptr;
  Class* classes = nullptr;
};
using WarpSource = CaseBuffers<const float, const std::int16_t>;
using WarpTarget = CaseBuffers<float, std::int16_t>;

/// The image is interpolated linearly. The eight nearest voxels vote on the class, with the same weights, which gives
/// smoother outlines than taking the nearest. Outside the source, the image is 0 and the class is background.
void warp_case(const WarpSource& source, const Warp& warp, const WarpTarget& target);

}  // namespace voxgrad::segment
