// Which algorithm solves a problem.
#pragma once
#include <string>
#include <voxgrad/winograd.hpp>

#include "kernels/conv/problem/problem.hpp"
#include "kernels/conv/problem/workspace.hpp"
#include "kernels/conv/winograd/plan.hpp"

namespace voxgrad::kernels {

/// Winograd's algorithm along three axes, or along two as in thin/ and in winograd/depthwise.hpp.
enum class WinogradForm { Full, Thin, Depthwise };

struct Choice {
  Algorithm algorithm = Algorithm::Reference;  ///< never Auto
  WinogradPlan plan = {};
  bool space_to_depth = false;  ///< the algorithm runs on the problem that SpaceToDepth makes
  double cycles = 0;            ///< an estimate, for the SIMD algorithms
  WinogradForm form = WinogradForm::Full;
};

/// "direct", or "winograd 4x4x2" with the cells in a tile.
std::string to_string(const Choice& choice);

/// `wanted`, or for Auto the one with the lowest estimate. Throws in the name of `op` if `wanted` cannot do it.
template <class T>
Choice choose(const char* op, const Problem<T>& problem, Algorithm wanted, bool is_winograd_on = is_winograd_enabled());

/// Solves the problem, or only measures if the workspace does.
template <class T>
void run(const Problem<T>& problem, const Choice& choice, Workspace& workspace);

}  // namespace voxgrad::kernels
