// Softmax and layer norm along rows that lie side by side in memory. The lanes of a vector are elements of one row.
#pragma once
#include <cstdint>

#include "for_floats.hpp"

namespace voxgrad::kernels::simd {

/// `count` rows of `length` elements, without gaps, in each of the arrays that a loop is given.
struct DenseRows {
  std::int64_t count = 0;
  std::int64_t length = 0;
};

/// What a layer norm finds for a row: x becomes (x - mean) scale.
template <class T>
struct RowStatistics {
  T mean;
  T scale;  ///< 1 / sqrt(variance + eps)
};

template <class T>
struct LastAxisLoops {
  void (*softmax)(DenseRows rows, const T* x, T* y, bool take_log);
  void (*softmax_grad)(DenseRows rows, const T* y, const T* dy, T* dx, bool took_log);

  void (*measure)(DenseRows rows, const T* x, T eps, RowStatistics<T>* statistics);
  /// The weight and the bias are one row each.
  void (*normalize)(DenseRows rows, const T* x, const RowStatistics<T>* statistics, const T* weight, const T* bias,
                    T* y);
  void (*norm_input_grad)(DenseRows rows, const T* x, const RowStatistics<T>* statistics, const T* weight, const T* dy,
                          T* dx);
  /// Adds to one row of each.
  void (*norm_weight_grads)(DenseRows rows, const T* x, const RowStatistics<T>* statistics, const T* dy, T* dweight,
                            T* dbias);
};

ForFloats<LastAxisLoops> last_axis_loops();

}  // namespace voxgrad::kernels::simd
