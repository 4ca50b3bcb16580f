// One pass of a plain convolution, on raw memory. This is what every algorithm is given.
#pragma once
#include <cstdint>
#include <limits>
#include <voxgrad/kernels.hpp>

#include "kernels/conv/problem/resolved.hpp"
#include "kernels/conv/problem/view.hpp"
#include "kernels/epilogue.hpp"

namespace voxgrad::kernels {

/// The pass writes one of x, y and weight, and reads the other two. A gradient goes by the name of its operand: the
/// input gradient reads dy from `y`, and writes dx to `x`.
template <class T>
struct Problem {
  PlainConv conv;
  Pass pass = Pass::Output;
  View<T> x = {};
  View<T> y = {};
  View<T> weight = {};      ///< already reversed, if the convolution flips its kernel
  const T* bias = nullptr;  ///< one for each channel of the result, if that is x or y
  std::int64_t bias_step = 1;
  /// Channel c of the result takes entry c % channel_period of the bias and of the epilogue.
  std::int64_t channel_period = std::numeric_limits<std::int64_t>::max();
  T scale = 1;
  bool accumulate = false;
  int threads = 1;

  // Only prediction sets these four, and only the SIMD algorithms see them.
  const Epilogue* epilogue = nullptr;
  const T* residual = nullptr;  ///< it lies like the result, and is added to that last
  bool keeps_weights = false;   ///< the packed weights will serve later calls, so packing them well is worth any time
  const Problem* before = nullptr;  ///< a layer whose result is x, which is then not in memory: see direct/slabs.hpp

  const View<T>& result() const { return pass == Pass::Output ? y : pass == Pass::InputGrad ? x : weight; }

  /// Whether `finish` is a plain store.
  bool overwrites() const { return !accumulate && scale == 1; }

  /// Stores one finished element of the result.
  void finish(T& element, T value) const { element = accumulate ? element + scale * value : scale * value; }
};

}  // namespace voxgrad::kernels
