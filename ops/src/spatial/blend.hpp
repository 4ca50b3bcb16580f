// The op behind average pooling, resizing and padding.
#pragma once
#include <vector>

#include "kernels/windows.hpp"
#include "op_descriptor.hpp"

namespace voxgrad {

/// Records the weighted sums over windows along the last one, two or three axes of x. Whole numbers and bools suit only
/// windows of one tap. The result lies in memory like x, unless a `volume_order` is given.
Tensor blend(const OpDescriptor& op, const Tensor& x, const std::vector<kernels::AxisWindows>& last_axes,
             const OpSettings& settings = {}, Shape order = {});

}  // namespace voxgrad
