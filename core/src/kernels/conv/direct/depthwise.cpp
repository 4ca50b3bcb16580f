#include "kernels/conv/direct/depthwise.hpp"

#include <algorithm>

#include "kernels/conv/gemm/block_sizes.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/direct/depthwise.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace voxgrad::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;
constexpr std::int64_t lanes = hn::MaxLanes(Tag());

/// Loads the Cells + Taps - 1 voxels that a row of cells reads through a row of taps, each of them once, and calls
/// `meet(voxel, cell, tap)` for every pair that reads it.
template <int Cells, int Taps, class Meet>
HWY_INLINE void slide(const float* source, std::int64_t step, const Meet& meet) {
#pragma GCC unroll 16
  for (int i = 0; i < Cells + Taps - 1; ++i) {
    const Vector voxel = hn::LoadU(Tag(), source + i * (Taps > 1 ? line_floats : step));
#pragma GCC unroll 8
    for (int tap = 0; tap < Taps; ++tap) {
      if (i - tap >= 0 && i - tap < Cells) meet(voxel, i - tap, tap);
    }
  }
}

/// One vector of channels of a few neighbouring cells, whose sums stay in registers.
template <int Cells, int Taps>
void correlate_cells(const Stencil& stencil, const float* source, const float* weights, float* dest) {
  const std::int64_t width = stencil.width;
  Vector sums[Cells];
  for (int cell = 0; cell < Cells; ++cell) sums[cell] = hn::Zero(Tag());
  for (std::int64_t t = 0; t < stencil.taps; t += Taps) {
    Vector row[Taps];
    for (int tap = 0; tap < Taps; ++tap) row[tap] = hn::LoadU(Tag(), weights + (t + tap) * width);
    slide<Cells, Taps>(source + stencil.tap_offsets[t], stencil.source_step.w,
                       [&](Vector voxel, int cell, int tap)
                           HWY_ATTR { sums[cell] = hn::MulAdd(voxel, row[tap], sums[cell]); });
  }
  const std::int64_t step = stencil.dest_step.w;
  for (int cell = 0; cell < Cells; ++cell) hn::StoreU(sums[cell], Tag(), dest + cell * step);
}

template <int Taps>
void correlate_tile(const Stencil& stencil, const float* weights) {
  const std::int64_t length = stencil.cells.w;
  for (std::int64_t d = 0; d < stencil.cells.d; ++d) {
    for (std::int64_t w = 0; w < length;) {
      // The last cells of a row overlap those before them, which is faster than taking them one by one.
      const std::int64_t cells = length >= 8 && length - w > 4 ? 8 : length >= 4 ? 4 : 1;
      const auto run = cells == 8   ? correlate_cells<8, Taps>
                       : cells == 4 ? correlate_cells<4, Taps>
                                    : correlate_cells<1, Taps>;
      w = std::min(w, length - cells);
      for (std::int64_t h = 0; h < stencil.cells.h; ++h) {  // the next row reads mostly what this one left in L1
        const float* const source =
            stencil.source + d * stencil.source_step.d + h * stencil.source_step.h + w * stencil.source_step.w;
        float* const dest = stencil.dest + d * stencil.dest_step.d + h * stencil.dest_step.h + w * stencil.dest_step.w;
        for (std::int64_t c = 0; c < stencil.width; c += lanes) run(stencil, source + c, weights + c, dest + c);
      }
      w += cells;
    }
  }
}

/// Adds one plane of cells to one vector of channels of a row of taps. Neighbouring cells add to separate sums where
/// the taps alone would be too few to keep the FMA units busy.
template <int Taps>
void add_plane(const Stencil& stencil, const float* source, const float* dest, float* result) {
  constexpr int together = 4;
  constexpr int sets = Taps == 1 ? 4 : Taps <= 5 ? 2 : 1;
  const std::int64_t source_step = stencil.source_step.w;
  const std::int64_t dest_step = stencil.dest_step.w;
  Vector sums[sets][Taps];
  for (int i = 0; i < sets * Taps; ++i) sums[i / Taps][i % Taps] = hn::Zero(Tag());
  for (std::int64_t h = 0; h < stencil.cells.h; ++h, source += stencil.source_step.h, dest += stencil.dest_step.h) {
    Vector factors[together];
    const auto add = [&](Vector voxel, int cell, int tap) HWY_ATTR {
      sums[cell % sets][tap] = hn::MulAdd(voxel, factors[cell], sums[cell % sets][tap]);
    };
    std::int64_t w = 0;
    for (; w + together <= stencil.cells.w; w += together) {
      for (int cell = 0; cell < together; ++cell) factors[cell] = hn::LoadU(Tag(), dest + (w + cell) * dest_step);
      slide<together, Taps>(source + w * source_step, source_step, add);
    }
    for (; w < stencil.cells.w; ++w) {
      factors[0] = hn::LoadU(Tag(), dest + w * dest_step);
      slide<1, Taps>(source + w * source_step, source_step, add);
    }
  }
#pragma GCC unroll 8
  for (int tap = 0; tap < Taps; ++tap) {
    for (int set = 1; set < sets; ++set) sums[0][tap] = hn::Add(sums[0][tap], sums[set][tap]);
    float* const sum = result + tap * stencil.width;
    hn::StoreU(hn::Add(hn::LoadU(Tag(), sum), sums[0][tap]), Tag(), sum);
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

void depthwise_correlate(const Stencil& stencil, const float* weights) {
  HWY_DYNAMIC_DISPATCH(correlate_any)(stencil, weights);
}
void depthwise_add_gradient(const Stencil& stencil, float* sums) { HWY_DYNAMIC_DISPATCH(add_any)(stencil, sums); }

}  // namespace voxgrad::kernels
#endif
