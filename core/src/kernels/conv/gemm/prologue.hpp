// A norm and its activation, applied to voxels on their way into a packed buffer.
#pragma once
#include <cstdint>

#include "kernels/conv/problem/view.hpp"
#include "kernels/simd/rows.hpp"

namespace voxgrad::kernels {

/// Normalises the rows `from`, whose step is 1, into `to`, which may be the same memory. `terms` are those of the first
/// element. Along a row they move on by `norm.channel_step`, and from row to row by `norm.step.w`.
void normalize_rows(const DeferredNorm& norm, const float* terms, const simd::Rows<float>& from, float* to,
                    std::int64_t to_step);

}  // namespace voxgrad::kernels
