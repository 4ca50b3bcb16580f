// One pass of a plain convolution, on raw memory: what every algorithm is given.
#pragma once
#include <cstdint>
#include <voxgrad/kernels.hpp>

#include "kernels/conv/problem/resolved.hpp"

namespace voxgrad::kernels {

constexpr std::int64_t dot(Int3 a, Int3 b) { return a.d * b.d + a.h * b.h + a.w * b.w; }

/// The position of the `index`-th element of a box, counting along W first.
constexpr Int3 position_in(Int3 box, std::int64_t index) {
  return {index / box.w / box.h, index / box.w % box.h, index % box.w};
}

constexpr bool is_inside(Int3 at, Int3 size) {
  return at.d >= 0 && at.d < size.d && at.h >= 0 && at.h < size.h && at.w >= 0 && at.w < size.w;
}

/// Calls `body(position)` for each position in a box, along W first.
template <class Body>
void for_each_in(Int3 box, const Body& body) {
  for (std::int64_t d = 0; d < box.d; ++d) {
    for (std::int64_t h = 0; h < box.h; ++h) {
      for (std::int64_t w = 0; w < box.w; ++w) body(Int3{d, h, w});
    }
  }
}

/// A strided (N, C, D, H, W) array. A weight is one too: (y channel, x channel within its group, kD, kH, kW).
template <class T>
struct Voxels {
  T* data = nullptr;
  std::int64_t samples = 0;
  std::int64_t channels = 0;
  Int3 size;
  std::int64_t sample_step = 0;
  std::int64_t channel_step = 0;
  Int3 step;

  T& operator()(std::int64_t n, std::int64_t c, Int3 at) const {
    return data[n * sample_step + c * channel_step + dot(at, step)];
  }

  /// The same array, read backwards along D, H and W.
  Voxels reversed() const {
    Voxels result = *this;
    if (data != nullptr) result.data += dot({size.d - 1, size.h - 1, size.w - 1}, step);
    result.step = {-step.d, -step.h, -step.w};
    return result;
  }
};

/// The pass writes one of x, y and weight, and reads the other two. A gradient goes by its operand's name.
template <class T>
struct Job {
  const ResolvedConv& conv;
  Pass pass = Pass::Output;
  Voxels<T> x = {};
  Voxels<T> y = {};
  Voxels<T> weight = {};    // already reversed, if the convolution flips
  const T* bias = nullptr;  // one for each channel of the result, if that is x or y
  std::int64_t bias_step = 1;
  T scale = 1;
  bool accumulate = false;
  int threads = 1;

  const Voxels<T>& result() const { return pass == Pass::Output ? y : pass == Pass::InputGrad ? x : weight; }

  bool overwrites() const { return !accumulate && scale == 1; }

  /// Stores one finished element of the result.
  void finish(T& element, T value) const { element = accumulate ? element + scale * value : scale * value; }
};

}  // namespace voxgrad::kernels
