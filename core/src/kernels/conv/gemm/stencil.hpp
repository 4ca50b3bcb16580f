// The inner loops of a depthwise convolution. Its channels do not mix, so there is no matrix product: each lane of a
// vector is a channel with a small convolution of its own. What can be reused is a row of the source, since
// neighbouring cells read nearly the same voxels.
#pragma once
#include <cstdint>
#include <voxgrad/shape.hpp>

namespace voxgrad::kernels {

class Prefetcher;

/// One tile of one channel block. Tap t of the cell at position p reads source[dot(p, source_step) + tap_offsets[t]].
struct Stencil {
  const float* source = nullptr;  ///< packed, with a pitch of one cache line
  Int3 source_step;
  const std::int64_t* tap_offsets = nullptr;
  std::int64_t taps = 0;
  /// This many taps in a row, and the cells along W too, read voxels that are next to each other.
  std::int64_t taps_in_row = 1;

  float* dest = nullptr;
  Int3 dest_step;
  Int3 cells;
  std::int64_t width = 0;  ///< the channels, rounded up to fill whole vectors
  Prefetcher* prefetcher = nullptr;
};

/// dest [cell] = the sum over the taps of source * weights [tap].
void depthwise_correlate(const Stencil& stencil, const float* weights);

/// sums [tap] += the sum over the cells of source * dest [cell].
void depthwise_add_gradient(const Stencil& stencil, float* sums);

/// One row of cells and of taps, for winograd/depthwise.hpp. Both sides have a pitch of one cache line.
struct StencilRow {
  const float* source = nullptr;
  float* dest = nullptr;  ///< in a correlation, it may be the source
  std::int64_t cells = 0;
  std::int64_t taps = 0;
  std::int64_t width = 0;
};

constexpr bool has_row_stencil(std::int64_t taps) { return taps == 3 || taps == 5 || taps == 7; }
void depthwise_correlate_row(const StencilRow& row, const float* weights);
void depthwise_add_row_gradient(const StencilRow& row, float* sums);

}  // namespace voxgrad::kernels
