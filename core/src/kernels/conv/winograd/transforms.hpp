// Multiplying by a scheme's small matrices along one axis. Each lane of a vector is a channel, and all lanes are
// transformed alike.
#pragma once
#include <array>
#include <cstdint>
#include <utility>

#include "kernels/conv/problem/correlation.hpp"

namespace voxgrad::kernels {

enum class Transform {
  Input,             // source voxels to points
  Weight,            // taps to points
  Output,            // points to destination voxels
  OutputTransposed,  // for the weight gradient: dy to points
  WeightTransposed,  // and points to taps
};

/// One side of a transform. A call works through three nested loops, and at position p of them it transforms a line of
/// vectors along the axis. Vector e of that line is at data + dot(p, step) + e * element.
struct Lines {
  float* data = nullptr;
  std::int64_t element = 0;
  Int3 step;
  /// If set, a transform that `takes_norm` normalises what it loads. The middle loop must then run over the vectors of
  /// channels, whose terms start at `norm->centres`.
  const DeferredNorm* norm = nullptr;
};

using TransformFunction = void (*)(const Lines& from, const Lines& to, const Int3& count);

/// For D, H and W.
struct Transforms : std::array<TransformFunction, 3> {
  bool takes_norm = false;  ///< whether the one along D reads `Lines::norm`
};

/// Which transforms do. Each takes time to compile, so it is only those of the usual layers.
constexpr bool takes_norm(const AxisMap& axis, Transform transform, std::int64_t lanes) {
  return axis.kernel == 3 && axis.up == 1 && transform == Transform::Input && lanes >= 8;
}

/// Where a transform along one axis finds its two sides.
struct Stage {
  Lines voxels;  // or taps
  Lines points;
  Int3 count;

  void swap_inner_loops() {
    for (Int3* loops : {&voxels.step, &points.step, &count}) std::swap(loops->h, loops->w);
  }

  /// One turn of the outermost loop.
  Stage only(std::int64_t turn) const {
    Stage one = *this;
    for (Lines* lines : {&one.voxels, &one.points}) lines->data += turn * lines->step.d;
    one.count.d = 1;
    return one;
  }

  void forward(TransformFunction transform) const { transform(voxels, points, count); }
  void backward(TransformFunction transform) const { transform(points, voxels, count); }
};

/// The function for `schemes[scheme]` on vectors of `lanes` floats.
TransformFunction transform_function(int scheme, Transform transform, std::int64_t lanes);

}  // namespace voxgrad::kernels
