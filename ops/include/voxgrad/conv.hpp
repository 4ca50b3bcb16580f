#pragma once
#include <voxgrad/conv_options.hpp>
#include <voxgrad/tensor.hpp>

namespace voxgrad {

/// Slides `weight` (O, I / groups, kD, kH, kW) over `x` (N, I, D, H, W). `bias` has O elements, or is undefined.
Tensor conv3d(const Tensor& x, const Tensor& weight, const Tensor& bias = {}, const ConvOptions& options = {});

/// Has each voxel of `x` (N, I, D, H, W) stamp `weight` (I, O / groups, kD, kH, kW) on the output: `conv3d`'s input
/// gradient, used as a layer.
Tensor conv_transpose3d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        const ConvOptions& options = {});

}  // namespace voxgrad
