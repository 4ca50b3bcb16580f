#pragma once
#include <voxgrad/conv_geometry.hpp>
#include <voxgrad/tensor.hpp>

#include "kernels/conv.hpp"

namespace voxgrad {

/// The gradients of one convolution, as ops. The output, the input gradient and the weight gradient are each other's
/// derivatives, so with these a convolution can be differentiated any number of times.
class ConvGradients {
 public:
  ConvGradients(ConvGeometry geometry, ConvOptions options, const Tensor& x)
      : geometry_(std::move(geometry)), options_(std::move(options)), input_(x) {}

  Tensor input_grad(const Tensor& dy, const Tensor& weight) const;
  /// For per-sample gradients, these two also take a part of the batch.
  Tensor weight_grad(const Tensor& dy, const Tensor& x) const;
  Tensor bias_grad(const Tensor& dy) const;
  /// The geometry for as many samples as dy has.
  ConvGeometry geometry_for(const Tensor& dy) const;

 private:
  Tensor output(const Tensor& x, const Tensor& weight) const;

  ConvGeometry geometry_;
  ConvOptions options_;
  kernels::InputForm input_;
};

}  // namespace voxgrad
