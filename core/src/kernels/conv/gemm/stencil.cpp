#include "kernels/conv/gemm/stencil.hpp"

#include <algorithm>
#include <utility>

#include "kernels/conv/gemm/block_sizes.hpp"
#include "kernels/conv/gemm/prefetcher.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/gemm/stencil.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace voxgrad::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;
constexpr std::int64_t lanes = hn::MaxLanes(Tag());

/// A row of cells reads Cells + Taps - 1 voxels through a row of taps. This calls `meet(cell, tap)` for each pair that
/// reads voxel number `voxel`, so that it has to be loaded only once.
template <int Cells, int Taps, class Meet>
HWY_INLINE void for_each_reader(int voxel, const Meet& meet) {
#pragma GCC unroll 8
  for (int tap = 0; tap < Taps; ++tap) {
    if (voxel - tap >= 0 && voxel - tap < Cells) meet(voxel - tap, tap);
  }
}

/// Where a few neighbouring cells start, in the source and in the destination.
struct Segment {
  const float* source;
  float* dest;
};

/// One vector of channels of two segments, whose sums stay in registers. Each sum has to wait for its last addition,
/// and the other segment's work fills that time.
template <int Cells, int Taps>
HWY_NOINLINE void correlate_pair(const Stencil& stencil, Segment a, Segment b, std::int64_t c, const float* weights) {
  const std::int64_t width = stencil.width;
  const std::int64_t step = Taps > 1 ? line_floats : stencil.source_step.w;
  Vector sums[2 * Cells];
#pragma GCC unroll 8
  for (int i = 0; i < 2 * Cells; ++i) sums[i] = hn::Zero(Tag());
  for (std::int64_t t = 0; t < stencil.taps; t += Taps) {
    Vector row[Taps];
#pragma GCC unroll 8
    for (int tap = 0; tap < Taps; ++tap) row[tap] = hn::LoadU(Tag(), weights + (t + tap) * width + c);
    const std::int64_t offset = stencil.tap_offsets[t] + c;
#pragma GCC unroll 32
    for (int i = 0; i < 2 * (Cells + Taps - 1); ++i) {
      const Vector voxel = hn::LoadU(Tag(), (i % 2 == 0 ? a : b).source + offset + i / 2 * step);
      for_each_reader<Cells, Taps>(i / 2, [&](int cell, int tap) HWY_ATTR {
        sums[2 * cell + i % 2] = hn::MulAdd(voxel, row[tap], sums[2 * cell + i % 2]);
      });
    }
  }
  const std::int64_t dest_step = stencil.dest_step.w;
#pragma GCC unroll 8
  for (int i = 0; i < 2 * Cells; ++i) hn::StoreU(sums[i], Tag(), (i % 2 == 0 ? a : b).dest + i / 2 * dest_step + c);
}

template <int Cells, int Taps>
void correlate_segments(const Stencil& stencil, const float* weights) {
  const auto correlate = [&](Segment a, Segment b) HWY_ATTR {
    stencil.prefetcher->advance(2 * Cells * stencil.taps * stencil.width);
    for (std::int64_t c = 0; c < stencil.width; c += lanes) correlate_pair<Cells, Taps>(stencil, a, b, c, weights);
  };
  Segment waiting = {};
  // Two segments along W at a time, and then H: the next row reads mostly what this one has left in L1.
  for_each_in({stencil.cells.d, divide_up(stencil.cells.w, 2 * Cells), stencil.cells.h}, [&](Int3 at) {
    for (std::int64_t w = at.h * 2 * Cells; w < std::min((at.h + 1) * 2 * Cells, stencil.cells.w); w += Cells) {
      const Int3 first = {at.d, at.w, std::min(w, stencil.cells.w - Cells)};  // a row's last segment may overlap
      const Segment segment = {stencil.source + dot(first, stencil.source_step),
                               stencil.dest + dot(first, stencil.dest_step)};
      if (waiting.dest == nullptr) {
        waiting = segment;
      } else {
        correlate(std::exchange(waiting, {}), segment);
      }
    }
  });
  if (waiting.dest != nullptr) correlate(waiting, waiting);
}

template <int Taps>
void correlate_tile(const Stencil& stencil, const float* weights) {
  stencil.cells.w >= 4 ? correlate_segments<4, Taps>(stencil, weights) : correlate_segments<1, Taps>(stencil, weights);
}

/// Adds a segment's products to the sums of a row of taps. Cell number i adds to set i % Sets.
template <int Cells, int Taps, int Sets>
HWY_INLINE void add_segment(const float* source, std::int64_t source_step, const float* dest, std::int64_t dest_step,
                            Vector* sums) {
  Vector factors[Cells];
#pragma GCC unroll 4
  for (int cell = 0; cell < Cells; ++cell) factors[cell] = hn::LoadU(Tag(), dest + cell * dest_step);
#pragma GCC unroll 16
  for (int i = 0; i < Cells + Taps - 1; ++i) {
    const Vector voxel = hn::LoadU(Tag(), source + i * source_step);
    for_each_reader<Cells, Taps>(i, [&](int cell, int tap) HWY_ATTR {
      sums[cell % Sets * Taps + tap] = hn::MulAdd(voxel, factors[cell], sums[cell % Sets * Taps + tap]);
    });
  }
}

/// Adds one plane of cells to one vector of channels of a row of taps. It keeps several sets of sums where the taps
/// alone would be too few to keep the FMA units busy.
template <int Taps>
void add_plane(const Stencil& stencil, const float* source, const float* dest, float* result) {
  constexpr int sets = Taps == 1 ? 4 : Taps <= 5 ? 2 : 1;
  const std::int64_t source_step = Taps > 1 ? line_floats : stencil.source_step.w;
  const std::int64_t dest_step = stencil.dest_step.w;
  Vector sums[sets * Taps];
#pragma GCC unroll 16
  for (int i = 0; i < sets * Taps; ++i) sums[i] = hn::Zero(Tag());
  for (std::int64_t h = 0; h < stencil.cells.h; ++h, source += stencil.source_step.h, dest += stencil.dest_step.h) {
    if (stencil.prefetcher != nullptr) stencil.prefetcher->advance(stencil.cells.w * Taps * lanes);
    std::int64_t w = 0;
    for (; w + 4 <= stencil.cells.w; w += 4)
      add_segment<4, Taps, sets>(source + w * source_step, source_step, dest + w * dest_step, dest_step, sums);
    for (; w < stencil.cells.w; ++w)
      add_segment<1, Taps, sets>(source + w * source_step, source_step, dest + w * dest_step, dest_step, sums);
  }
#pragma GCC unroll 16
  for (int i = 0; i < sets * Taps; ++i) {
    float* const sum = result + i % Taps * stencil.width;
    hn::StoreU(hn::Add(hn::LoadU(Tag(), sum), sums[i]), Tag(), sum);
  }
}

template <int Taps>
void add_tile(const Stencil& stencil, float* sums) {
  for (std::int64_t d = 0; d < stencil.cells.d; ++d) {
    for (std::int64_t t = 0; t < stencil.taps; t += Taps) {
      for (std::int64_t c = 0; c < stencil.width; c += lanes) {
        add_plane<Taps>(stencil, stencil.source + d * stencil.source_step.d + stencil.tap_offsets[t] + c,
                        stencil.dest + d * stencil.dest_step.d + c, sums + t * stencil.width + c);
      }
    }
  }
}

/// One vector of channels of a few cells. It loads all that it reads before it stores.
template <int Cells, int Taps>
HWY_INLINE void correlate_cells(const float* source, const Vector* weights, float* dest) {
  Vector sums[Cells];
#pragma GCC unroll 16
  for (int i = 0; i < Cells + Taps - 1; ++i) {
    const Vector voxel = hn::LoadU(Tag(), source + i * line_floats);
    for_each_reader<Cells, Taps>(i, [&](int cell, int tap) HWY_ATTR {
      sums[cell] = tap == 0 ? hn::Mul(voxel, weights[0]) : hn::MulAdd(voxel, weights[tap], sums[cell]);
    });
  }
#pragma GCC unroll 8
  for (int cell = 0; cell < Cells; ++cell) hn::StoreU(sums[cell], Tag(), dest + cell * line_floats);
}

template <int Taps>
void correlate_row(const StencilRow row, const float* weights) {
  for (std::int64_t c = 0; c < row.width; c += lanes) {
    Vector taps[Taps];
#pragma GCC unroll 8
    for (int tap = 0; tap < Taps; ++tap) taps[tap] = hn::LoadU(Tag(), weights + tap * row.width + c);
    std::int64_t w = 0;
    for (; w + 4 <= row.cells; w += 4)
      correlate_cells<4, Taps>(row.source + w * line_floats + c, taps, row.dest + w * line_floats + c);
    for (; w < row.cells; ++w)
      correlate_cells<1, Taps>(row.source + w * line_floats + c, taps, row.dest + w * line_floats + c);
  }
}

void correlate_any_row(const StencilRow& row, const float* weights) {
  (row.taps == 3 ? correlate_row<3> : row.taps == 5 ? correlate_row<5> : correlate_row<7>)(row, weights);
}

// Rows of other lengths than the usual ones are taken a tap at a time.
void correlate_any(const Stencil& stencil, const float* weights) {
  switch (stencil.taps_in_row) {
    case 3: return correlate_tile<3>(stencil, weights);
    case 5: return correlate_tile<5>(stencil, weights);
    case 7: return correlate_tile<7>(stencil, weights);
    default: return correlate_tile<1>(stencil, weights);
  }
}

void add_any(const Stencil& stencil, float* sums) {
  switch (stencil.taps_in_row) {
    case 3: return add_tile<3>(stencil, sums);
    case 5: return add_tile<5>(stencil, sums);
    case 7: return add_tile<7>(stencil, sums);
    default: return add_tile<1>(stencil, sums);
  }
}

}  // namespace
}  // namespace voxgrad::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxgrad::kernels {

HWY_EXPORT(correlate_any);
HWY_EXPORT(add_any);
HWY_EXPORT(correlate_any_row);

void depthwise_correlate(const Stencil& stencil, const float* weights) {
  HWY_DYNAMIC_DISPATCH(correlate_any)(stencil, weights);
}
void depthwise_add_gradient(const Stencil& stencil, float* sums) { HWY_DYNAMIC_DISPATCH(add_any)(stencil, sums); }

void depthwise_correlate_row(const StencilRow& row, const float* weights) {
  HWY_DYNAMIC_DISPATCH(correlate_any_row)(row, weights);
}

void depthwise_add_row_gradient(const StencilRow& row, float* sums) {
  constexpr std::int64_t first_tap = 0;
  depthwise_add_gradient({.source = row.source,
                          .source_step = line_floats,
                          .tap_offsets = &first_tap,
                          .taps = row.taps,
                          .taps_in_row = row.taps,
                          .dest = row.dest,
                          .dest_step = line_floats,
                          .cells = {1, 1, row.cells},
                          .width = row.width},
                         sums);
}

}  // namespace voxgrad::kernels
#endif
