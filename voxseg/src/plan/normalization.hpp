// Bringing intensities to the range that a network trains well on. Afterwards, 0 is what a volume is padded with.
#pragma once
#include <span>
#include <vector>
#include <voxgrad/tensor.hpp>

#include "plan/plan.hpp"

namespace voxgrad::segment {

/// The 0.5th and 99.5th percentiles.
Range usual_range(std::span<float> sample);

/// From the 0.5th percentile to the level of ordinary tissue: the median of the values above the mean, which neither
/// the air nor a few hot spots move much.
Range tissue_range(std::span<float> sample);

/// Whether a scan with this `usual_range` seems to be in Hounsfield units.
bool looks_like_ct(Range usual);

/// All of the values or, if there are many, an evenly spread sample that is large enough to take percentiles of.
std::vector<float> sample_of(std::span<const float> values);

/// Normalises a contiguous image (C, D, H, W) in place.
void normalize(Tensor& image, const std::vector<PlanChannel>& channels);

}  // namespace voxgrad::segment
