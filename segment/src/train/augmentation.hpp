// Random changes that a real scan could have had, so that a few cases teach as many would.
#pragma once
#include <span>
#include <voxgrad/random.hpp>

#include "plan/plan.hpp"
#include "voxels/warp.hpp"

namespace voxgrad::segment {

/// Turns, scales and mirrors a patch about its centre. It takes steps in voxels to steps in voxels.
/// `fraction` is how much of the schedule has passed.
Matrix draw_deformation(const Plan& plan, double fraction, Generator& generator);

/// Changes the gain, offset, contrast and noise of one channel of a patch.
void disturb_intensities(std::span<float> values, double strength, Generator& generator);

}  // namespace voxgrad::segment
