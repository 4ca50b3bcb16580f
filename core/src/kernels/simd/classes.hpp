// The loops over classes: softmax, and the losses built on it. With two to four classes, one voxel would leave a
// vector nearly empty, so a block holds a plane for each class, and each lane is a voxel:
//
//   in memory   a0 b0 c0 a1 b1 c1 a2 b2 c2 ...         planes   a0 a1 a2 ... | b0 b1 b2 ... | c0 c1 c2 ...
#pragma once
#include <cstdint>

#include "for_floats.hpp"

namespace voxgrad::kernels::simd {

/// Class c of voxel i is at [c * pitch + i] in `x` and in `other`. The loops run to a whole number of vectors.
template <class T>
struct ClassBlock {
  std::int64_t classes = 0;
  std::int64_t voxels = 0;
  std::int64_t pitch = 0;
  T* x = nullptr;      ///< the input, which the result replaces
  T* other = nullptr;  ///< dy for `softmax_grad`, and scratch otherwise; it has one more plane

  const T* labels = nullptr;  ///< one for each voxel
  T ignored = 0;              ///< the label of voxels that do not count
};

/// A voxel's term is (1 - smoothing) weight[label] (1 - p)^gamma (-log p), where p is the label's probability,
/// plus smoothing times the mean over all classes of weight[c] (-log p[c]).
template <class T>
struct Entropy {
  const T* weight = nullptr;
  T gamma = 0;
  T smoothing = 0;
  bool from_logits = true;  ///< else x holds log p already, and gamma and smoothing are 0
};

template <class T>
struct ClassLoops {
  /// Interleaved classes to planes, and back. These two touch only `voxels` voxels.
  void (*split)(const T* interleaved, ClassBlock<T> block, T* planes);
  void (*merge)(ClassBlock<T> block, T* interleaved);

  void (*softmax)(ClassBlock<T> block, bool take_log);
  /// x holds the forward result, and gets dx.
  void (*softmax_grad)(ClassBlock<T> block, bool took_log);

  /// Writes each voxel's term. Adds their sum to sums[0], and that of the labels' weights to sums[1].
  void (*entropy)(ClassBlock<T> block, Entropy<T> entropy, T* terms, double* sums);
  /// x gets dx, given the gradient of each voxel's term.
  void (*entropy_grad)(ClassBlock<T> block, Entropy<T> entropy, const T* dterms);

  /// For each class, adds sum(p * truth) to sums[2c], and sum(p + truth) to sums[2c + 1].
  void (*dice_sums)(ClassBlock<T> block, double* sums);
  /// x gets dx, given the gradients of those sums.
  void (*dice_grad)(ClassBlock<T> block, const T* dsums);
};

ForFloats<ClassLoops> class_loops();

}  // namespace voxgrad::kernels::simd
