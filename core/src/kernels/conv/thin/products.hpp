// The inner loops of a thin layer, whose vectors run along W.
#pragma once
#include <cstdint>

namespace voxgrad::kernels {

class Prefetcher;

/// The rows of a few points. Each is `vectors` long, and is found by
///
///   source(r, k) = source + r * source_step + reads[k]           k is a tap along W and a source channel
///   dest(r, o)   = dest + (r * dests + o) * dest_pitch           o is a destination channel
struct RowProduct {
  const float* source = nullptr;
  std::int64_t source_step = 0;
  const std::int64_t* reads = nullptr;
  std::int64_t depth = 0;  ///< the entries of `reads`

  float* dest = nullptr;
  std::int64_t dests = 0;
  std::int64_t dest_pitch = 0;

  std::int64_t rows = 0;
  std::int64_t vectors = 0;

  // From one point to the next, the three pointers move on by these steps.
  std::int64_t points = 1;
  std::int64_t source_next = 0;
  std::int64_t weights_next = 0;
  std::int64_t dest_next = 0;
  Prefetcher* prefetcher = nullptr;  ///< `multiply_along_rows` needs one, and tells it of its multiply-adds
};

/// dest(r, o) = the sum over k of weights[k * dests + o] * source(r, k).
void multiply_along_rows(const RowProduct& product, const float* weights);

/// sums[k * dests + o] += the sum over r, and along the rows, of source(r, k) * dest(r, o).
void add_row_gradient(const RowProduct& product, float* sums);

/// At a stride of 2, a tap reads every other voxel. This moves the 2 * `half` floats of `mixed` into `phases`, first
/// the even ones and then the odd ones. `half` is a whole number of vectors.
void split_phases(const float* mixed, std::int64_t half, float* phases);
/// The way back.
void merge_phases(const float* phases, std::int64_t half, float* mixed);

}  // namespace voxgrad::kernels
