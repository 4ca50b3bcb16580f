#include "kernels/conv/gemm/block_epilogue.hpp"

#include "kernels/conv/gemm/lanes.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/gemm/block_epilogue.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h

#include "kernels/simd/activations-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxgrad::kernels::simd::HWY_NAMESPACE {
namespace {

// Finishes `count` vectors, `step` apart, with the numbers that `get(array)` gives. The arithmetic is that of the
// separate ops, step for step, so the results have the same bits as theirs.
template <Epilogue::Function Activation, class Get>
HWY_INLINE void finish_run(const BlockEpilogue& block, const Get& get, float* run, std::int64_t count,
                           std::int64_t step) {
  using enum Epilogue::Function;
  const hn::ScalableTag<float> d;
  const auto slope = hn::Set(d, Activation == LeakyRelu ? block.epilogue->slope : 0);
  const auto bias = get(block.bias);
  const auto centre = get(block.centre);
  const auto scale = get(block.scale);
  const auto shift = get(block.shift);
  for (std::int64_t i = 0; i < count; ++i, run += step) {
    auto y = hn::MulAdd(hn::LoadU(d, run) + bias - centre, scale, shift);
    if constexpr (Activation == LeakyRelu) y = leaky_relu(y, slope);
    if constexpr (Activation == Gelu) y = gelu(y);
    if constexpr (Activation == Silu) y = silu(y);
    hn::StoreU(y, d, run);
  }
}

// The lanes all belong to `channel`, or else it is -1, and they are the block's channels.
template <Epilogue::Function Activation>
void finish_with(const BlockEpilogue& block, float* voxels, const Int3& count, const Int3& step, std::int64_t channel) {
  const hn::ScalableTag<float> d;
  for (std::int64_t plane = 0; plane < count.d; ++plane) {
    for (std::int64_t h = 0; h < count.h; ++h) {
      float* const row = voxels + plane * step.d + h * step.h;
      if (channel >= 0) {
        finish_run<Activation>(
            block, [&](const auto& numbers) HWY_ATTR { return hn::Set(d, numbers[channel]); }, row,
            count.w / lanes<float>, lanes<float>);
        continue;
      }
      for (std::int64_t c = 0; c < block.width; c += lanes<float>) {
        finish_run<Activation>(
            block, [&](const auto& numbers) HWY_ATTR { return hn::LoadU(d, &numbers[c]); }, row + c, count.w, step.w);
      }
    }
  }
}

void finish_voxels(const BlockEpilogue& block, float* voxels, const Int3& count, const Int3& step,
                   std::int64_t channel) {
  using enum Epilogue::Function;
  switch (block.epilogue != nullptr ? block.epilogue->activation : None) {
    case None: return finish_with<None>(block, voxels, count, step, channel);
    case LeakyRelu: return finish_with<LeakyRelu>(block, voxels, count, step, channel);
    case Gelu: return finish_with<Gelu>(block, voxels, count, step, channel);
    case Silu: return finish_with<Silu>(block, voxels, count, step, channel);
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
  // The lanes past the last destination repeat it. What they compute is dropped.
  for (std::int64_t i = 0; i < width; ++i)
    set_lane(i, correlation, blocks.dest_at(block.dests.first + std::min(i, block.dests.count - 1)));
}

BlockEpilogue::BlockEpilogue(const Correlation<float>& correlation)
    : width(correlation.dest.channels),
      lanes(vector_lanes()),
      has_bias(correlation.problem.bias != nullptr),
      epilogue(correlation.problem.epilogue) {
  for (std::int64_t i = 0; i < width; ++i) set_lane(i, correlation, i);
}

void BlockEpilogue::set_lane(std::int64_t i, const Correlation<float>& correlation, std::int64_t dest) {
  const bool has_norm = epilogue != nullptr && !epilogue->scale.empty();
  const std::int64_t channel = dest % correlation.problem.channel_period;
  bias[i] = correlation.bias(channel);
  centre[i] = has_norm ? epilogue->centre[channel] : 0;
  scale[i] = has_norm ? epilogue->scale[channel] : 1;
  shift[i] = has_norm ? epilogue->shift[channel] : 0;
}

void BlockEpilogue::apply(float* voxels, const Int3& count, const Int3& step) const {
  if (has_bias || epilogue != nullptr) simd::finish_voxels_for(lanes)(*this, voxels, count, step, -1);
}

void BlockEpilogue::apply_to_channel(std::int64_t channel, float* vectors, const Int3& count, const Int3& step) const {
  if (has_bias || epilogue != nullptr) simd::finish_voxels_for(lanes)(*this, vectors, count, step, channel);
}

}  // namespace voxgrad::kernels
#endif
