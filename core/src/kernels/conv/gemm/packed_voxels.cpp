#include "kernels/conv/gemm/packed_voxels.hpp"

#include <algorithm>
#include <array>

#include "kernels/conv/gemm/lanes.hpp"
#include "kernels/conv/gemm/prologue.hpp"
#include "kernels/half.hpp"
#include "kernels/simd/rows.hpp"

namespace voxgrad::kernels {
namespace {

/// The distance from `Overlap::data` to the slice's channel number c.
std::int64_t offset_of(const ChannelSlice& slice, std::int64_t c) {
  return (slice.order == nullptr ? c : slice.order[slice.range.first + c]) * slice.tensor.channel_step;
}

/// Calls `move(element of the tensor, packed element)` along a row of voxels, wherever their channels lie. This touches
/// several cache lines for little work, so it prefetches those of the next row on the way.
template <class Element, class Packed, class Move>
void for_each_element(const ChannelSlice& slice, const Overlap& overlap, Element* row, Packed* packed,
                      const Move& move) {
  constexpr std::int64_t together = 8;  // channels whose offsets stay in registers
  const std::int64_t pitch = slice.pitch;
  const std::int64_t voxels = overlap.count.w;
  const std::int64_t step = overlap.step.w;
  const Element* const next_row = row + slice.tensor.step.h;
  std::int64_t c = 0;
  for (; c + together <= slice.range.count; c += together) {
    std::array<std::int64_t, together> offsets;
    for (std::int64_t i = 0; i < together; ++i) offsets[i] = offset_of(slice, c + i);
    for (std::int64_t w = 0; w < voxels; ++w) {
      for (std::int64_t i = 2; i < together; i += 4) __builtin_prefetch(next_row + w * step + offsets[i], 0, 1);
      for (std::int64_t i = 0; i < together; ++i) move(row[w * step + offsets[i]], packed[w * pitch + c + i]);
    }
  }
  for (; c < slice.range.count; ++c) {
    const std::int64_t offset = offset_of(slice, c);
    for (std::int64_t w = 0; w < voxels; ++w) move(row[w * step + offset], packed[w * pitch + c]);
  }
}

/// Covers a row of voxels in half precision with calls of `convert(offset in the row, packed offset, HalfRows)`.
template <class Convert>
void convert_row(const ChannelSlice& slice, const Overlap& overlap, const Convert& convert) {
  const std::int64_t channels = slice.range.count;
  const std::int64_t channel_step = slice.tensor.channel_step;
  if (slice.order != nullptr) {
    const HalfRows one_channel = {.length = overlap.count.w, .half_step = overlap.step.w, .float_step = slice.pitch};
    for (std::int64_t c = 0; c < channels; ++c) convert(offset_of(slice, c), c, one_channel);
  } else if (channel_step == 1 && overlap.step.w == channels && slice.pitch == channels) {
    convert(0, 0, HalfRows{overlap.count.w * channels});
  } else {
    convert(0, 0, HalfRows{channels, overlap.count.w, overlap.step.w, slice.pitch, channel_step});
  }
}

/// Calls `body(offset in the tensor, offset in the packed buffer)` for each row of the overlap.
template <class Body>
void for_each_row(const Overlap& overlap, Int3 packed_step, const Body& body) {
  for_each_in({overlap.count.d, overlap.count.h, overlap.count.w > 0 ? 1 : 0},
              [&](Int3 row) { body(dot(row, overlap.step), dot(overlap.first, packed_step) + dot(row, packed_step)); });
}

/// Whether each channel has rows of adjacent floats of its own, as in PyTorch's usual layout.
bool is_planar(const ChannelSlice& slice, const Overlap& overlap) {
  return overlap.data != nullptr && slice.order == nullptr && slice.tensor.step.w == 1 && !slice.is_adjacent();
}

/// Calls `body(row in the tensor, offset in the packed buffer, channels)` for each row of a vector's worth of planar
/// channels, and then of the next ones. The channels tend to lie a power of two apart, so more at once would evict each
/// other. Their rows are too short for the processor's prefetcher, so those of the next plane are asked for on the way.
template <class Body>
void for_each_planar_row(const ChannelSlice& slice, const Overlap& overlap, Int3 packed_step, const Body& body) {
  const std::int64_t together = std::max<std::int64_t>(vector_lanes(), 8);
  const std::int64_t channels = slice.range.count;
  const std::int64_t channel_step = slice.tensor.channel_step;
  const std::int64_t last = (overlap.count.w - 1) * overlap.step.w;
  for (std::int64_t first = 0, end = 0; first < channels; first = end) {
    end = channels - first < together * 3 / 2 ? channels : first + together;
    for_each_in({overlap.count.d, overlap.count.h, 1}, [&](Int3 at) {
      const auto row_at = [&](std::int64_t c, Int3 place) {
        return overlap.data + c * channel_step + dot(place, overlap.step);
      };
      const float* const next = at.d + 1 < overlap.count.d ? row_at(first, {at.d + 1, at.h, 0})
                                : end < channels           ? row_at(end, {0, at.h, 0})
                                                           : row_at(0, {0, at.h + overlap.count.h, 0});
      for (std::int64_t w = 0; w < last + line_floats; w += line_floats) {
#pragma GCC unroll 8
        for (std::int64_t c = 0; c < end - first; ++c)
          __builtin_prefetch(next + c * channel_step + std::min(w, last), 0, 2);
      }
      body(row_at(first, at), dot(overlap.first, packed_step) + dot(at, packed_step) + first, end - first);
    });
  }
}

/// For rows that are dilated, or too few to transpose in vectors. The steps are between channels, and along W.
void copy_by_channel(std::int64_t channels, std::int64_t voxels, const float* from,
                     std::array<std::int64_t, 2> from_step, float* to, std::array<std::int64_t, 2> to_step) {
  for (std::int64_t c = 0; c < channels; ++c, from += from_step[0], to += to_step[0]) {
#pragma GCC unroll 4
    for (std::int64_t w = 0; w < voxels; ++w) to[w * to_step[1]] = from[w * from_step[1]];
  }
}

/// Copies the voxels that lie inside the volume, for a slice of one part.
void copy_in(const ChannelSlice& slice, const Overlap& overlap, Int3 packed_step, float* packed) {
  const auto copy_rows = simd::row_loops_of<float>().copy;
  const std::int64_t channels = slice.range.count;
  const std::int64_t channel_step = slice.tensor.channel_step;
  if (is_planar(slice, overlap)) {
    return for_each_planar_row(slice, overlap, packed_step, [&](const float* row, std::int64_t to, std::int64_t count) {
      if (overlap.step.w == 1 && count >= 4)
        return copy_rows({row, overlap.count.w, count, 1, channel_step}, packed + to, slice.pitch);
      copy_by_channel(count, overlap.count.w, row, {channel_step, overlap.step.w}, packed + to, {1, slice.pitch});
    });
  }
  const bool is_one_run = slice.is_like_packed() && overlap.step.w == channels;
  for_each_row(overlap, packed_step, [&](std::int64_t from, std::int64_t to) {
    if (overlap.half_data != nullptr) {
      return convert_row(slice, overlap, [&](std::int64_t i, std::int64_t j, const HalfRows& rows) {
        widen(slice.tensor.half_dtype, overlap.half_data + from + i, packed + to + j, rows);
      });
    }
    const float* const row = overlap.data + from;
    if (is_one_run) {
      copy_rows({row, 1, overlap.count.w * channels}, packed + to, 0);
    } else if (slice.order != nullptr) {
      for_each_element(slice, overlap, row, packed + to, [](float element, float& copy) { copy = element; });
    } else {
      copy_rows({row, overlap.count.w, channels, overlap.step.w, channel_step}, packed + to, slice.pitch);
    }
  });
}

/// The same for a tensor with a deferred norm. Adjacent channels are normalised on their way, and others afterwards.
void normalize_in(const ChannelSlice& slice, const Region& region, const Overlap& overlap, float* packed) {
  const DeferredNorm& norm = slice.tensor.norm;
  const Int3 packed_step = packed_steps(region.extent, slice.pitch);
  const bool is_adjacent = slice.is_adjacent();
  if (!is_adjacent) copy_in(slice, overlap, packed_step, packed);
  // The terms differ along H or W only in a view whose channels lie there, and a region has no padding on that axis.
  const float* const terms = norm.centres + region.sample * norm.sample_step + slice.range.first * norm.channel_step +
                             dot(region.origin, norm.step);
  for_each_in({overlap.count.d, overlap.count.h, overlap.count.w > 0 ? 1 : 0}, [&](Int3 row) {
    float* const to = packed + dot(overlap.first, packed_step) + dot(row, packed_step);
    const simd::Rows<float> from = {is_adjacent ? overlap.data + dot(row, overlap.step) : to, overlap.count.w,
                                    slice.range.count, is_adjacent ? overlap.step.w : slice.pitch};
    normalize_rows(norm, terms + dot(row, norm.step), from, to, slice.pitch);
  });
}

}  // namespace

void pack(const ChannelSlice& slice, const Region& region, float* packed) {
  const Overlap overlap(slice, region);
  const Int3 packed_step = packed_steps(region.extent, slice.pitch);
  const std::int64_t row_floats = overlap.count.w * slice.pitch;
  float* done = packed;  // everything before this is zero, or is about to be written
  if (slice.range.count == slice.pitch) {
    for_each_row(overlap, packed_step, [&](std::int64_t /*from*/, std::int64_t to) {
      if (done != packed + to) std::fill(done, packed + to, 0.0F);
      done = packed + to + row_floats;
    });
  }
  std::fill(done, packed + region.extent.product() * slice.pitch, 0.0F);

  if (slice.tensor.norm.centres != nullptr) return normalize_in(slice, region, overlap, packed);
  if (!slice.tensor.is_deferred()) return copy_in(slice, overlap, packed_step, packed);
  slice.for_each_part([&](const ChannelSlice& part, std::int64_t place) {
    copy_in(part, Overlap(part, region), packed_step, packed + place);
  });
}

void unpack(const Problem<float>& problem, const ChannelSlice& slice, const Region& region, const float* packed) {
  if (slice.tensor.is_deferred()) {
    return slice.for_each_part(
        [&](const ChannelSlice& part, std::int64_t place) { unpack(problem, part, region, packed + place); });
  }
  const auto copy_rows = simd::row_loops_of<float>().copy;
  const Overlap overlap(slice, region);
  if (is_planar(slice, overlap) && problem.overwrites()) {
    const auto transpose = [&](float* row, std::int64_t from, std::int64_t count) {
      const std::int64_t channel_step = slice.tensor.channel_step;
      if (overlap.step.w == 1)
        return copy_rows({packed + from, count, overlap.count.w, 1, slice.pitch}, row, channel_step);
      copy_by_channel(count, overlap.count.w, packed + from, {1, slice.pitch}, row, {channel_step, overlap.step.w});
    };
    return for_each_planar_row(slice, overlap, packed_steps(region.extent, slice.pitch), transpose);
  }
  for_each_row(overlap, packed_steps(region.extent, slice.pitch), [&](std::int64_t to, std::int64_t from) {
    if (overlap.half_data != nullptr) {
      return convert_row(slice, overlap, [&](std::int64_t i, std::int64_t j, const HalfRows& rows) {
        narrow(slice.tensor.half_dtype, packed + from + j, overlap.half_data + to + i, rows);
      });
    }
    float* const row = overlap.data + to;
    if (!problem.overwrites()) {
      for_each_element(slice, overlap, row, packed + from,
                       [&](float& element, float sum) { problem.finish(element, sum); });
    } else if (slice.is_adjacent()) {
      copy_rows({packed + from, overlap.count.w, slice.range.count, slice.pitch}, row, overlap.step.w);
    } else {
      for_each_element(slice, overlap, row, packed + from, [](float& element, float sum) { element = sum; });
    }
  });
}

void add_residual(const Problem<float>& problem, const ChannelSlice& slice, const Region& region) {
  if (problem.residual == nullptr) return;
  const auto fold_into = simd::row_loops_of<float>().fold_into;
  const Overlap overlap(slice, region);
  const bool is_one_run = overlap.step.w == slice.range.count;
  for_each_row(overlap, 0, [&](std::int64_t offset, std::int64_t /*packed*/) {
    float* const row = overlap.data + offset;
    const float* const added = problem.residual + (row - slice.tensor.data);
    if (slice.is_adjacent()) {
      const std::int64_t voxels = is_one_run ? overlap.count.w : 1;  // in a run
      return fold_into(Fold::Sum, {added, overlap.count.w / voxels, voxels * slice.range.count, overlap.step.w}, row,
                       overlap.step.w);
    }
    for (std::int64_t c = 0; c < slice.range.count; ++c) {
      const std::int64_t first = offset_of(slice, c);
      for (std::int64_t w = 0; w < overlap.count.w; ++w)
        row[first + w * overlap.step.w] += added[first + w * overlap.step.w];
    }
  });
}

}  // namespace voxgrad::kernels
