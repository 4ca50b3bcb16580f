// A convolution whose input or result is a stand-in, which deferral.hpp explains.
#pragma once
#include <voxgrad/conv_geometry.hpp>

#include "kernels/deferred.hpp"
#include "op_descriptor.hpp"

namespace voxgrad {

/// The elements that it stands for, as a value on the tape, such as a second derivative needs. Their gradient goes to
/// the stand-in.
Tensor in_place_of(const Tensor& stand_in, const kernels::ConvInput& input);

Tensor convolve_deferred(const OpDescriptor& op, const ConvGeometry& geometry, const Tensor& stand_in,
                         const Tensor& weight, const Tensor& bias, const ConvOptions& options);

/// Records `y` as the convolution of x, which may be a stand-in.
Tensor record_convolution(const OpDescriptor& op, const ConvGeometry& geometry, const Tensor& x, const Tensor& weight,
                          const Tensor& bias, const ConvOptions& options, const Tensor& y);

}  // namespace voxgrad
