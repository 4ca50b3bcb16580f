// Winograd's algorithm for thin layers, whose few channels would leave most of a vector empty. Here the lanes hold
// neighbouring voxels along W, of one channel. D and H are transformed as in winograd/, which is the same sum in every
// lane. Along W the taps are simply added up, each reading the row from another start:
//
//   dest[p] [dest channel][w]  =  the sum over taps t and source channels c of
//                                 weights[p] [t, c][dest channel] * source[p] [c][w + shift(t)]
//
// for each point p of D and H. A 3x3x3 kernel so takes 6.75 multiplications for a voxel and a pair of channels, where
// winograd/ takes 3.4 and the definition 27. But no lane is wasted, and one axis needs no transform.
#pragma once
#include <optional>

#include "kernels/conv/problem/problem.hpp"
#include "kernels/conv/problem/workspace.hpp"
#include "kernels/conv/winograd/plan.hpp"

namespace voxgrad::kernels {

/// The plan with the lowest estimate, if the layer is one for this. Along W, a tile of it is one vector of cells, and a
/// tile block has one plane. With `forced`, only those schemes are considered along D and H.
std::optional<WinogradPlan> plan_thin(const Problem<float>& problem, const std::optional<SchemeChoice>& forced = {});

void thin(const Problem<float>& problem, const WinogradPlan& plan, Workspace& workspace);

}  // namespace voxgrad::kernels
