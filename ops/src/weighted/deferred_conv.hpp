// The convolution of a stand-in, which deferral.hpp explains.
#pragma once
#include <voxgrad/conv_geometry.hpp>

#include "op_descriptor.hpp"

namespace voxgrad {

Tensor convolve_deferred(const OpDescriptor& op, const ConvGeometry& geometry, const Tensor& stand_in,
                         const Tensor& weight, const Tensor& bias, const ConvOptions& options);

}  // namespace voxgrad
