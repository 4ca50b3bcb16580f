// A convolution and the layers after it, in one pass over its output.
#pragma once
#include <optional>
#include <voxgrad/conv_options.hpp>
#include <voxgrad/tensor.hpp>

#include "kernels/epilogue.hpp"

namespace voxgrad {

/// A batch norm that uses its running statistics.
struct FixedNorm {
  Tensor mean;
  Tensor variance;
  Tensor weight;
  Tensor bias;
  double eps;
};

/// Whether a weight in the usual layout has a single tap.
inline bool is_1x1x1(const Tensor& weight) {
  return weight.dim() > 2 && weight.numel() == weight.size(0) * weight.size(1);
}

struct ConvBlock {
  bool transposed = false;
  bool planar = false;  ///< x and the weight have no depth
  Tensor weight = {};
  Tensor bias = {};
  ConvOptions options = {};
  std::optional<FixedNorm> norm = {};
  kernels::Epilogue::Function activation = kernels::Epilogue::Function::None;
  double slope = 0;      ///< of a leaky ReLU
  Tensor residual = {};  ///< it is added last, to a block that is not planar
};

/// For prediction: the block's result, with the same bits as from its separate ops. None if it cannot run as one just
/// now, and then the caller runs those ops. It throws only what the convolution would throw. Under `Deferral`, a 1x1x1
/// block may return a stand-in, which pays if the next convolution is 1x1x1 too.
std::optional<Tensor> fused_conv(const Tensor& x, const ConvBlock& block);

/// For training: the convolution of a block that is otherwise just a leaky ReLU, of a slope of 0 or more. The caller
/// must hand the result to that activation and to nothing else. Its gradient does not need its input, so if `Deferral`
/// applies, the kernel does its work too, and the result is a stand-in. None if the convolution has to run alone.
std::optional<Tensor> conv_before_rectifier(const Tensor& x, const ConvBlock& block);

}  // namespace voxgrad
