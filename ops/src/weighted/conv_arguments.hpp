// What a convolution does with its arguments, before and after the kernel.
#pragma once
#include <voxgrad/conv_geometry.hpp>

#include "op_descriptor.hpp"

namespace voxgrad {

/// Checks the arguments, and works out the sizes and the padding.
ConvGeometry resolve(const OpDescriptor& op, const Tensor& x, const Tensor& weight, const Tensor& bias,
                     const ConvOptions& options);

/// What a tape and an export are told of the options.
OpSettings settings_of(const ConvGeometry& geometry, const ConvOptions& options);

inline constexpr OpDescriptor conv3d_op = {"conv3d", Batch::Layer, Window::Sliding};
inline constexpr OpDescriptor conv_transpose3d_op = {"conv_transpose3d", Batch::Layer, Window::Transposed};

}  // namespace voxgrad
