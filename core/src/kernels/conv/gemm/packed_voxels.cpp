#include "kernels/conv/gemm/packed_voxels.hpp"

#include <algorithm>
#include <array>

#include "kernels/conv/gemm/block_sizes.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/gemm/packed_voxels.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace voxgrad::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr std::int64_t lanes = hn::MaxLanes(hn::ScalableTag<float>());

/// From `Inside::data` to packed channel c.
std::int64_t offset_of(const Channels& channels, std::int64_t c) {
  return (channels.order.empty() ? c : channels.order[channels.range.first + c]) * channels.tensor.channel_step;
}

/// Copies `channels` adjacent floats of each voxel in the widest vectors that fit. The last vector overlaps the one
/// before it, so nothing past the channels is read or written.
template <bool WithBias, std::int64_t Width = lanes>
HWY_INLINE void copy_voxels(const float* from, std::int64_t from_step, float* to, std::int64_t to_step,
                            std::int64_t voxels, std::int64_t channels, const float* bias) {
  if constexpr (Width > 1) {
    if (channels < Width) return copy_voxels<WithBias, Width / 2>(from, from_step, to, to_step, voxels, channels, bias);
  }
  const hn::CappedTag<float, Width> tag;
  const auto copy = [&](std::int64_t c) HWY_ATTR {
    const auto values = hn::LoadU(tag, from + c);
    hn::StoreU(WithBias ? hn::Add(values, hn::LoadU(tag, bias + c)) : values, tag, to + c);
  };
  for (std::int64_t voxel = 0; voxel < voxels; ++voxel, from += from_step, to += to_step) {
    for (std::int64_t c = 0; c < channels - Width; c += Width) copy(c);
    copy(channels - Width);
  }
}

/// Calls `move(element of the tensor, packed element, channel)` along a row, wherever its channels lie. That is several
/// cache lines for little work, so the next row's are asked for on the way.
template <class Element, class Packed, class Move>
HWY_INLINE void for_each_element(const Channels& channels, Element* row, std::int64_t step, std::int64_t voxels,
                                 Packed* packed, const Move& move) {
  constexpr std::int64_t together = 8;  // their offsets stay in registers
  const std::int64_t count = channels.range.count;
  const std::int64_t pitch = channels.pitch;
  const Element* const next_row = row + channels.tensor.step.h;
  std::int64_t c = 0;
  for (; c + together <= count; c += together) {
    std::array<std::int64_t, together> offsets;
    for (std::int64_t i = 0; i < together; ++i) offsets[i] = offset_of(channels, c + i);
    for (std::int64_t w = 0; w < voxels; ++w) {
      for (std::int64_t i = 2; i < together; i += 4) __builtin_prefetch(next_row + w * step + offsets[i], 0, 1);
      for (std::int64_t i = 0; i < together; ++i) move(row[w * step + offsets[i]], packed[w * pitch + c + i], c + i);
    }
  }
  for (; c < count; ++c) {
    const std::int64_t offset = offset_of(channels, c);
    for (std::int64_t w = 0; w < voxels; ++w) move(row[w * step + offset], packed[w * pitch + c], c);
  }
}

void gather_row(const Channels& channels, const float* from, std::int64_t step, std::int64_t voxels, float* to) {
  const std::int64_t count = channels.range.count;
  const std::int64_t pitch = channels.pitch;
  if (count % lanes != 0 && pitch >= round_up(count, lanes)) {
    const hn::ScalableTag<float> tag;
    for (std::int64_t w = 0; w < voxels; ++w) hn::StoreU(hn::Zero(tag), tag, to + w * pitch + count / lanes * lanes);
  }
  if (!channels.are_adjacent()) {
    for_each_element(channels, from, step, voxels, to,
                     [](float element, float& copy, std::int64_t) { copy = element; });
  } else if (step == count && pitch == count) {  // the row is one long voxel
    copy_voxels<false>(from, 0, to, 0, 1, voxels * count, nullptr);
  } else {
    copy_voxels<false>(from, step, to, pitch, voxels, count, nullptr);
  }
}

void gather_box(const Channels& channels, const Box& box, float* packed) {
  const Inside inside(channels, box);
  const std::int64_t pitch = channels.pitch;
  float* done = packed;  // all before this is written
  for_each_in({inside.count.d, inside.count.h, inside.data != nullptr ? 1 : 0}, [&](Int3 row) {
    float* const to = packed + dot(row, steps_in(box.extent, pitch)) + dot(inside.first, steps_in(box.extent, pitch));
    std::fill(done, to, 0.0F);
    gather_row(channels, inside.data + dot(row, inside.step), inside.step.w, inside.count.w, to);
    done = to + inside.count.w * pitch;
  });
  std::fill(done, packed + box.extent.product() * pitch, 0.0F);
}

void scatter_row(const Job<float>& job, const Channels& channels, const float* from, std::int64_t voxels, float* to,
                 std::int64_t step, const float* bias) {
  if (!job.overwrites()) {
    for_each_element(channels, to, step, voxels, from,
                     [&](float& element, float sum, std::int64_t c) { job.finish(element, sum + bias[c]); });
  } else if (!channels.are_adjacent()) {
    for_each_element(channels, to, step, voxels, from,
                     [=](float& element, float sum, std::int64_t c) { element = sum + bias[c]; });
  } else {
    copy_voxels<true>(from, channels.pitch, to, step, voxels, channels.range.count, bias);
  }
}

void scatter_box(const Job<float>& job, const Channels& channels, const Box& box, const float* packed,
                 const float* bias) {
  static constexpr std::array<float, widest_block> no_bias = {};
  const Inside inside(channels, box);
  const Int3 step = steps_in(box.extent, channels.pitch);
  for_each_in({inside.count.d, inside.count.h, inside.data != nullptr ? 1 : 0}, [&](Int3 row) {
    scatter_row(job, channels, packed + dot(inside.first, step) + dot(row, step), inside.count.w,
                inside.data + dot(row, inside.step), inside.step.w, bias != nullptr ? bias : no_bias.data());
  });
}

}  // namespace
}  // namespace voxgrad::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxgrad::kernels {

HWY_EXPORT(gather_box);
HWY_EXPORT(scatter_box);

void gather(const Channels& channels, const Box& box, float* packed) {
  HWY_DYNAMIC_DISPATCH(gather_box)(channels, box, packed);
}

void scatter(const Job<float>& job, const Channels& channels, const Box& box, const float* packed, const float* bias) {
  HWY_DYNAMIC_DISPATCH(scatter_box)(job, channels, box, packed, bias);
}

}  // namespace voxgrad::kernels
#endif
