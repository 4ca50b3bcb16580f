// Random changes that a real scan could have had, so that a few cases teach as many would.
#pragma once
#include <array>
#include <voxgrad/transform.hpp>

#include "plan/plan.hpp"

namespace voxgrad::segment {

using Matrix = std::array<std::array<double, 3>, 3>;

/// Draws how a patch is turned, scaled and mirrored about its centre. The matrix takes steps in the patch to steps in
/// the case, both in voxels. `fraction` is how much of the schedule has passed.
Matrix draw_deformation(const Plan& plan, double fraction, Generator& generator);

/// Changes the gain, offset, contrast and noise of each channel of a patch, and the brightness of its structures.
Transform random_intensities(const Plan& plan);

}  // namespace voxgrad::segment
