// Winograd's algorithm for depthwise layers. They have no matrix product to make cheaper, so the transforms only pay
// for a large kernel, and along two axes. D and H are transformed, and each point is then a small depthwise
// convolution along W. A 5x5x5 kernel so takes 27 multiplications for a voxel, and not 125.
#pragma once
#include <optional>

#include "kernels/conv/problem/problem.hpp"
#include "kernels/conv/problem/workspace.hpp"
#include "kernels/conv/winograd/plan.hpp"

namespace voxgrad::kernels {

/// There is none unless the layer is depthwise and unstrided, with a kernel of 1 to 5 along D and H, and of 3, 5 or 7
/// along W. A tile is one cell along W, and the estimate is for one vector of one cell.
std::optional<WinogradPlan> plan_depthwise(const Problem<float>& problem);

void depthwise_winograd(const Problem<float>& problem, const WinogradPlan& plan, Workspace& workspace);

}  // namespace voxgrad::kernels
