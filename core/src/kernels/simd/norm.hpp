// The loops of the norms. A block's channels repeat with some period, and each number that belongs to a channel is
// laid out over one period, so that vectors need not line up with voxels. With 3 channels and vectors of 4:
//
//   x       c0 c1 c2 c0 | c1 c2 c0 c1 | c2 c0 c1 c2 | c0 c1 c2 c0 | ...
//   scale   s0 s1 s2 s0 | s1 s2 s0 s1 | s2 s0 s1 s2   and round again
#pragma once
#include <cstdint>

#include "for_floats.hpp"

namespace voxgrad::kernels::simd {

/// With u = x - centre and z = u * scale + shift, the output is leaky_relu(z), and g is the gradient of z.
template <class T>
struct NormBlock {
  std::int64_t count = 0;  ///< elements in x, dy and out
  const T* x = nullptr;
  const T* dy = nullptr;
  T* out = nullptr;

  T slope = 1;
  bool x_is_output = false;  ///< backward only: `x` holds the output, and u = z - centre

  std::int64_t period = 0;  ///< elements in each array below
  const T* centre = nullptr;
  const T* scale = nullptr;
  const T* shift = nullptr;
  const T* g_factor = nullptr;
  const T* u_factor = nullptr;
  const T* constant = nullptr;
  T* first_sum = nullptr;
  T* second_sum = nullptr;

  /// The terms of a second norm, whose input is in the place of dy.
  struct {
    const T* centre = nullptr;
    const T* scale = nullptr;
    const T* shift = nullptr;
  } other = {};
};

template <class T>
struct NormLoops {
  using Loop = void (*)(NormBlock<T> block);
  Loop add_moments;    ///< first_sum += u, second_sum += u * u
  Loop output;         ///< out = leaky_relu(z)
  Loop output_of_sum;  ///< out = leaky_relu(z + the other norm's z)
  Loop add_grad_sums;  ///< first_sum += g, second_sum += g * u
  Loop input_grad;     ///< out = g * g_factor + u * u_factor + constant
};

ForFloats<NormLoops> norm_loops();

}  // namespace voxgrad::kernels::simd
