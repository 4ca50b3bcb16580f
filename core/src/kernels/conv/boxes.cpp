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

/// The part of a box's rows that is inside the volume: `count` voxels from place `first` on.
struct RowSpan {
  RowSpan(const Voxels<float>& tensor, const Box& box)
      : first(std::min(divide_up(std::max<std::int64_t>(-box.origin.w, 0), box.spacing.w), box.extent.w)),
        count(std::clamp(divide_up(tensor.size.w - box.origin.w, box.spacing.w), first, box.extent.w) - first),
        step(tensor.step.w * box.spacing.w) {}

  /// Channel 0 of the first such voxel in row (d, h), or null if there is none.
  float* start(const Voxels<float>& tensor, const Box& box, std::int64_t d, std::int64_t h) const {
    const Int3 at = {box.origin.d + d * box.spacing.d, box.origin.h + h * box.spacing.h,
                     box.origin.w + first * box.spacing.w};
    return count > 0 && is_inside(at, tensor.size) ? &tensor(box.sample, 0, at) : nullptr;
  }

  std::int64_t first;
  std::int64_t count;
  std::int64_t step;
};

bool are_adjacent(const Channels& channels) {
  return channels.order.empty() && (channels.tensor.channel_step == 1 || channels.tensor.channels == 1);
}

std::int64_t offset_of(const Channels& channels, std::int64_t c) {
  const std::int64_t place = channels.range.first + c;
  return (channels.order.empty() ? place : channels.order[place]) * channels.tensor.channel_step;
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
  const std::int64_t last = channels - Width;
  for (std::int64_t voxel = 0; voxel < voxels; ++voxel, from += from_step, to += to_step) {
    for (std::int64_t c = 0;; c = std::min(c + Width, last)) {
      const auto values = hn::LoadU(tag, from + c);
      hn::StoreU(WithBias ? hn::Add(values, hn::LoadU(tag, bias + c)) : values, tag, to + c);
      if (c == last) break;
    }
  }
}

void gather_row(const Channels& channels, const RowSpan& span, const float* from, float* to) {
  const std::int64_t count = channels.range.count;
  const std::int64_t pitch = channels.pitch;
  if (count % lanes != 0 && pitch >= round_up(count, lanes)) {
    const hn::ScalableTag<float> tag;
    for (std::int64_t w = 0; w < span.count; ++w) hn::StoreU(hn::Zero(tag), tag, to + w * pitch + count / lanes * lanes);
  }
  if (!are_adjacent(channels)) {
    for (std::int64_t c = 0; c < count; ++c) {
      copy_voxels<false>(from + offset_of(channels, c), span.step, to + c, pitch, span.count, 1, nullptr);
    }
  } else if (span.step == count && pitch == count) {
    copy_voxels<false>(from + channels.range.first, 0, to, 0, 1, span.count * count, nullptr);
  } else {
    copy_voxels<false>(from + channels.range.first, span.step, to, pitch, span.count, count, nullptr);
  }
}

void gather_box(const Channels& channels, const Box& box, float* packed) {
  const RowSpan span(channels.tensor, box);
  const std::int64_t pitch = channels.pitch;
  for (std::int64_t d = 0; d < box.extent.d; ++d) {
    for (std::int64_t h = 0; h < box.extent.h; ++h, packed += box.extent.w * pitch) {
      const float* const from = span.start(channels.tensor, box, d, h);
      const std::int64_t end = from != nullptr ? span.first + span.count : span.first;
      std::fill(packed, packed + span.first * pitch, 0.0F);
      if (from != nullptr) gather_row(channels, span, from, packed + span.first * pitch);
      std::fill(packed + end * pitch, packed + box.extent.w * pitch, 0.0F);
    }
  }
}

void scatter_row(const Job<float>& job, const Channels& channels, const RowSpan& span, const float* from, float* to,
                 const float* bias) {
  const std::int64_t count = channels.range.count;
  const std::int64_t pitch = channels.pitch;
  if (job.accumulate || job.scale != 1) {
    for (std::int64_t w = 0; w < span.count; ++w) {
      for (std::int64_t c = 0; c < count; ++c) {
        job.finish(to[w * span.step + offset_of(channels, c)], from[w * pitch + c] + bias[c]);
      }
    }
  } else if (are_adjacent(channels)) {
    copy_voxels<true>(from, pitch, to + channels.range.first, span.step, span.count, count, bias);
  } else {
    for (std::int64_t c = 0; c < count; ++c) {
      copy_voxels<true>(from + c, pitch, to + offset_of(channels, c), span.step, span.count, 1, bias + c);
    }
  }
}

void scatter_box(const Job<float>& job, const Channels& channels, const Box& box, const float* packed,
                 const float* bias) {
  const RowSpan span(channels.tensor, box);
  for (std::int64_t d = 0; d < box.extent.d; ++d) {
    for (std::int64_t h = 0; h < box.extent.h; ++h, packed += box.extent.w * channels.pitch) {
      float* const to = span.start(channels.tensor, box, d, h);
      if (to != nullptr) scatter_row(job, channels, span, packed + span.first * channels.pitch, to, bias);
    }
  }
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
