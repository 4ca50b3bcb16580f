// Multiplying by a scheme's small matrices along one axis. Each lane of a vector is a channel, and all lanes are
// transformed alike.
#pragma once
#include <array>
#include <cstdint>

namespace voxgrad::kernels {

enum class Transform {
  Input,             // source voxels to points
  Weight,            // taps to points
  Output,            // points to destination voxels
  OutputTransposed,  // for the weight gradient: dy to points
  WeightTransposed,  // and points to taps
};

/// One call transforms outer x inner lines, each of which runs along the axis. The elements of a line are `width`
/// floats each, which is one or more whole vectors.
struct Loops {
  std::int64_t outer = 1;
  std::int64_t inner = 1;
  std::int64_t width = 0;
};

/// One side of a transform: element e of line (o, i) starts at data + o * outer + i * inner + e * element.
struct Lines {
  float* data = nullptr;
  std::int64_t element = 0;
  std::int64_t outer = 0;
  std::int64_t inner = 0;
};

using TransformFunction = void (*)(const Lines& from, const Lines& to, const Loops& loops);

/// For D, H and W.
using Transforms = std::array<TransformFunction, 3>;

/// Where a transform along one axis finds its two sides.
struct Stage {
  Lines voxels;  // or taps
  Lines points;
  Loops loops;

  void forward(TransformFunction transform) const { transform(voxels, points, loops); }
  void backward(TransformFunction transform) const { transform(points, voxels, loops); }
};

/// The function for `schemes[scheme]` on the SIMD dest that is in use.
TransformFunction transform_function(int scheme, Transform transform);

}  // namespace voxgrad::kernels
