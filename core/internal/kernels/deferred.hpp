// A norm or a `cat` whose result only a convolution reads need not be computed: the convolution can do that work as it
// packs its input. The op then returns a stand-in, which has the result's shape but no elements of its own, and is
// recorded as usual. So the tape and the gradients are what they would be anyway. In prediction, one 1x1x1 layer can be
// left to another in the same way. And in training, a convolution that has already applied the ReLU after it returns a
// stand-in for plain x, which is what that ReLU gives. A first reader can skip this.
#pragma once
#include <optional>
#include <voxgrad/conv_geometry.hpp>
#include <voxgrad/tensor.hpp>

#include "kernels/epilogue.hpp"

namespace voxgrad::kernels {

/// A convolution and its epilogue, in float32. It has no gradient.
struct DeferredLayer {
  ConvGeometry geometry;
  Tensor weight;
  Tensor bias;
  Epilogue epilogue;
};

/// What a convolution reads: x itself, x normalised, or x joined with another volume. The last two need float32.
struct ConvInput {
  Tensor x = {};
  Tensor joined = {};  ///< its channels follow those of x
  /// (N, 3, C): the centre, scale and shift in  leaky_relu((x - centre) * scale + shift, slope).
  Tensor norm = {};
  double slope = 1;
  std::optional<DeferredLayer> layer = {};  ///< that result then goes through this
};

/// The parts are volumes, or images. Should the stand-in ever be read, all its elements are NaN.
Tensor stand_in_for(ConvInput input);

/// What a stand-in or a view of one stands for, as volumes. Null for any other tensor.
const ConvInput* deferred_in(const Tensor& x);

/// What x stands for, or else x itself.
ConvInput input_of(const Tensor& x);

/// The result of the ReLU that x goes to, if the convolution that made x has worked it out. Otherwise it is undefined.
Tensor already_rectified(const Tensor& x);

Tensor computed(const ConvInput& input);
/// leaky_relu(a + b, slope), where one or both are stand-ins for a norm without an activation.
Tensor computed_sum(const Tensor& a, const Tensor& b, double slope);

}  // namespace voxgrad::kernels
