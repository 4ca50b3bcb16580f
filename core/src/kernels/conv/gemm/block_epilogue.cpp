#include "kernels/conv/gemm/block_epilogue.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/gemm/block_epilogue.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h

#include "kernels/simd/activations-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxgrad::kernels::simd::HWY_NAMESPACE {
namespace {

// The arithmetic is that of the separate ops, step for step, so the results have the same bits as theirs.
template <Epilogue::Function Activation>
void finish_rows(const BlockEpilogue& block, float* voxels, Int3 count, Int3 step) {
  using enum Epilogue::Function;
  const hn::ScalableTag<float> d;
  const auto slope = hn::Set(d, Activation == LeakyRelu ? block.epilogue->slope : 0);
  for (std::int64_t row = 0; row < count.d * count.h; ++row) {
    for (std::int64_t c = 0; c < block.width; c += lanes<float>) {
      const auto bias = hn::LoadU(d, &block.bias[c]);
      const auto centre = hn::LoadU(d, &block.centre[c]);
      const auto scale = hn::LoadU(d, &block.scale[c]);
      const auto shift = hn::LoadU(d, &block.shift[c]);
      float* voxel = voxels + row / count.h * step.d + row % count.h * step.h + c;
      for (std::int64_t w = 0; w < count.w; ++w, voxel += step.w) {
        auto y = hn::MulAdd(hn::LoadU(d, voxel) + bias - centre, scale, shift);
        if constexpr (Activation == LeakyRelu) y = leaky_relu(y, slope);
        if constexpr (Activation == Gelu) y = gelu(y);
        if constexpr (Activation == Silu) y = silu(y);
        hn::StoreU(y, d, voxel);
      }
    }
  }
}

void finish_voxels(const BlockEpilogue& block, float* voxels, Int3 count, Int3 step) {
  using enum Epilogue::Function;
  switch (block.epilogue != nullptr ? block.epilogue->activation : None) {
    case None: return finish_rows<None>(block, voxels, count, step);
    case LeakyRelu: return finish_rows<LeakyRelu>(block, voxels, count, step);
    case Gelu: return finish_rows<Gelu>(block, voxels, count, step);
    case Silu: return finish_rows<Silu>(block, voxels, count, step);
  }
}

}  // namespace
}  // namespace voxgrad::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include "kernels/conv/gemm/dispatch_by_lanes.hpp"

namespace voxgrad::kernels {
namespace simd {
HWY_EXPORT(finish_voxels);
static auto finish_voxels_for(std::int64_t lanes) { return VOXGRAD_DISPATCH_BY_LANES(lanes, finish_voxels); }
}  // namespace simd

BlockEpilogue::BlockEpilogue(const Correlation<float>& correlation, const ChannelBlocks& blocks,
                             const ChannelBlock& block)
    : width(block.width),
      lanes(blocks.lanes()),
      has_bias(correlation.problem.bias != nullptr),
      epilogue(correlation.problem.epilogue) {
  if (!has_bias && epilogue == nullptr) return;
  const bool has_norm = epilogue != nullptr && !epilogue->scale.empty();
  for (std::int64_t i = 0; i < width; ++i) {
    // The lanes past the last destination repeat it. What they compute is dropped.
    const std::int64_t dest = blocks.dest_at(block.dests.first + std::min(i, block.dests.count - 1));
    const std::int64_t channel = dest % correlation.problem.channel_period;
    bias[i] = correlation.bias(channel);
    centre[i] = has_norm ? epilogue->centre[channel] : 0;
    scale[i] = has_norm ? epilogue->scale[channel] : 1;
    shift[i] = has_norm ? epilogue->shift[channel] : 0;
  }
}

void BlockEpilogue::apply(float* voxels, Int3 count, Int3 step) const {
  if (has_bias || epilogue != nullptr) simd::finish_voxels_for(lanes)(*this, voxels, count, step);
}

}  // namespace voxgrad::kernels
#endif
