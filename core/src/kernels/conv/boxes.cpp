#include "kernels/conv/boxes.hpp"

#include <algorithm>
#include <cstring>

#include "kernels/conv/blocking.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/boxes.cpp"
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

void gather_row(const Channels& channels, const float* from, std::int64_t step, std::int64_t voxels, float* to) {
  const std::int64_t count = channels.range.count;
  const std::int64_t pitch = channels.pitch;
  if (count % lanes != 0 && pitch >= round_up(count, lanes)) {
    const hn::ScalableTag<float> tag;
    for (std::int64_t w = 0; w < voxels; ++w) hn::StoreU(hn::Zero(tag), tag, to + w * pitch + count / lanes * lanes);
  }
  if (!channels.are_adjacent()) {
    for (std::int64_t c = 0; c < count; ++c) {
      const float* const channel = from + offset_of(channels, c);
#pragma GCC unroll 4
      for (std::int64_t w = 0; w < voxels; ++w) to[w * pitch + c] = channel[w * step];
    }
  } else if (step == count && pitch == count) {
    std::memcpy(to, from, voxels * count * sizeof(float));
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
  const std::int64_t count = channels.range.count;
  const std::int64_t pitch = channels.pitch;
  if (!job.overwrites()) {
    for (std::int64_t w = 0; w < voxels; ++w) {
      for (std::int64_t c = 0; c < count; ++c)
        job.finish(to[w * step + offset_of(channels, c)], from[w * pitch + c] + bias[c]);
    }
  } else if (channels.are_adjacent()) {
    copy_voxels<true>(from, pitch, to, step, voxels, count, bias);
  } else {
    for (std::int64_t c = 0; c < count; ++c) {
      float* const channel = to + offset_of(channels, c);
      const float added = bias[c];
#pragma GCC unroll 4
      for (std::int64_t w = 0; w < voxels; ++w) channel[w * step] = from[w * pitch + c] + added;
    }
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
