#include "kernels/conv/thin/products.hpp"

#include <algorithm>

#include "kernels/conv/gemm/block_sizes.hpp"
#include "kernels/conv/gemm/prefetcher.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/thin/products.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace voxgrad::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;

constexpr std::int64_t lanes = hn::MaxLanes(Tag());
constexpr int registers = lanes == 16 || HWY_ARCH_ARM_A64 ? 32 : 16;
/// Only processors with AVX-512 have room in L2 for the voxels of the next task.
constexpr bool prefetches = lanes == line_floats;

/// Dests x Vectors sums stay in registers, beside a few vectors of the source and one weight.
template <int Dests, int Vectors>
HWY_INLINE void multiply_block(const RowProduct& product, const float* source, const float* weights, float* dest,
                               Prefetcher::Turns turns) {
  Prefetcher::Trickle ahead = {reinterpret_cast<const char*>(source)};  // a line that is here already
  if constexpr (prefetches) product.prefetcher->spread(Dests * Vectors * product.depth, turns, ahead);
  Vector sums[Dests][Vectors];
#pragma GCC unroll 8
  for (int o = 0; o < Dests; ++o) {
    for (int v = 0; v < Vectors; ++v) sums[o][v] = hn::Zero(Tag());
  }
  for (std::int64_t k = 0; k < product.depth; ++k, weights += product.dests) {
    Vector voxels[Vectors];
    for (int v = 0; v < Vectors; ++v) voxels[v] = hn::LoadU(Tag(), source + product.reads[k] + v * lanes);
    if constexpr (prefetches) ahead.fetch();
#pragma GCC unroll 8
    for (int o = 0; o < Dests; ++o) {
      const Vector weight = hn::Set(Tag(), weights[o]);
      for (int v = 0; v < Vectors; ++v) sums[o][v] = hn::MulAdd(weight, voxels[v], sums[o][v]);
    }
  }
#pragma GCC unroll 8
  for (int o = 0; o < Dests; ++o) {
    for (int v = 0; v < Vectors; ++v) hn::StoreU(sums[o][v], Tag(), dest + o * product.dest_pitch + v * lanes);
  }
}

/// The same for a number of vectors that is known only at run time.
template <int Dests, int Vectors>
HWY_INLINE void multiply_any_block(const RowProduct& product, const float* source, const float* weights, float* dest,
                                   std::int64_t vectors, Prefetcher::Turns turns) {
  if constexpr (Vectors > 1) {
    if (vectors < Vectors)
      return multiply_any_block<Dests, Vectors - 1>(product, source, weights, dest, vectors, turns);
  }
  multiply_block<Dests, Vectors>(product, source, weights, dest, turns);
}

/// All rows of `count` destinations, from number `first` on.
template <int Dests = 6>
void multiply_dests(const RowProduct product, const float* weights, std::int64_t first, std::int64_t count) {
  if constexpr (Dests > 1) {
    if (count < Dests) return multiply_dests<Dests - 1>(product, weights, first, count);
  }
  constexpr int most = std::min((registers - 1) / (Dests + 1), 4);
  const Prefetcher::Turns turns(std::max<std::int64_t>(product.depth, 1));
  for (std::int64_t p = 0; p < product.points; ++p, weights += product.weights_next) {
    const float* source = product.source + p * product.source_next;
    float* dest = product.dest + p * product.dest_next + first * product.dest_pitch;
    for (std::int64_t r = 0; r < product.rows;
         ++r, source += product.source_step, dest += product.dests * product.dest_pitch) {
      for (std::int64_t v = 0, vectors = 0; v < product.vectors; v += vectors) {
        vectors = next_piece(product.vectors - v, most);
        multiply_any_block<Dests, most>(product, source + v * lanes, weights + first, dest + v * lanes, vectors, turns);
      }
    }
  }
}

void multiply_all(const RowProduct& product, const float* weights) {
  for (std::int64_t first = 0, count = 0; first < product.dests; first += count) {
    count = next_piece(product.dests - first, 6);
    multiply_dests(product, weights, first, count);
  }
}

/// Stores the sum of each vector's lanes, in order, and some padding up to a whole vector. Each round adds neighbouring
/// lanes, and packs what is left of two vectors into one.
template <int Count, int Left = lanes, class V>
HWY_INLINE void store_lane_sums(const V* parts, float* totals) {
  if constexpr (Left == 1) {
    for (int i = 0; i < Count; ++i) hn::StoreU(parts[i], Tag(), totals + i * lanes);
  } else {
    Vector halved[(Count + 1) / 2];
#pragma GCC unroll 16
    for (int i = 0; i < Count; i += 2) {
      const V next = parts[std::min(i + 1, Count - 1)];
      halved[i / 2] = hn::Add(ConcatEven(Tag(), next, parts[i]), ConcatOdd(Tag(), next, parts[i]));
    }
    store_lane_sums<(Count + 1) / 2, Left / 2>(halved, totals);
  }
}

constexpr int most_gradient_dests = registers == 32 ? 6 : 4;

/// The sums of Reads x Dests pairs stay in registers, each spread over the lanes, until all rows are done.
template <int Reads, int Dests>
HWY_NOINLINE void add_block(const RowProduct& product, float* sums, std::int64_t k, std::int64_t first) {
  Vector parts[Reads * Dests];
#pragma GCC unroll 24
  for (Vector& part : parts) part = hn::Zero(Tag());
  const std::int64_t* const reads = product.reads + k;
  const std::int64_t pitch = product.dest_pitch;
  const std::int64_t length = product.vectors * lanes;
  const float* source = product.source;
  const float* dest = product.dest + first * pitch;
  for (std::int64_t r = 0; r < product.rows; ++r) {
    const float* const end = source + length;
    do {
      Vector voxels[Reads];
      for (int i = 0; i < Reads; ++i) voxels[i] = hn::LoadU(Tag(), source + reads[i]);
#pragma GCC unroll 8
      for (int o = 0; o < Dests; ++o) {
        const Vector factor = hn::LoadU(Tag(), dest + o * pitch);
        for (int i = 0; i < Reads; ++i) parts[i * Dests + o] = hn::MulAdd(factor, voxels[i], parts[i * Dests + o]);
      }
      source += lanes;
      dest += lanes;
    } while (source != end);
    source += product.source_step - length;
    dest += product.dests * pitch - length;
  }
  float totals[round_up(Reads * Dests, lanes)];
  store_lane_sums<Reads * Dests>(parts, totals);
  for (int i = 0; i < Reads; ++i) {
    for (int o = 0; o < Dests; ++o) sums[(k + i) * product.dests + first + o] += totals[i * Dests + o];
  }
}

/// All reads of `count` destinations, from number `first` on.
template <int Dests = most_gradient_dests>
void add_dests(const RowProduct& product, float* sums, std::int64_t first, std::int64_t count) {
  if constexpr (Dests > 1) {
    if (count < Dests) return add_dests<Dests - 1>(product, sums, first, count);
  }
  std::int64_t k = 0;
  if constexpr (registers == 32 && Dests <= 4) {
    for (; k + 6 <= product.depth; k += 6) add_block<6, Dests>(product, sums, k, first);
  }
  for (; k + 3 <= product.depth; k += 3) add_block<3, Dests>(product, sums, k, first);
  for (; k + 2 <= product.depth; k += 2) add_block<2, Dests>(product, sums, k, first);
  if (k < product.depth) add_block<1, Dests>(product, sums, k, first);
}

void add_all(const RowProduct& all, float* sums) {
  RowProduct product = all;
  for (std::int64_t p = 0; p < all.points; ++p, sums += all.weights_next) {
    for (std::int64_t first = 0, count = 0; first < all.dests; first += count) {
      count = next_piece(all.dests - first, most_gradient_dests);
      add_dests(product, sums, first, count);
    }
    product.source += all.source_next;
    product.dest += all.dest_next;
  }
}

void split(const float* mixed, std::int64_t half, float* phases) {
  for (std::int64_t i = 0; i < half; i += lanes) {
    Vector even;
    Vector odd;
    hn::LoadInterleaved2(Tag(), mixed + 2 * i, even, odd);
    hn::StoreU(even, Tag(), phases + i);
    hn::StoreU(odd, Tag(), phases + half + i);
  }
}

void merge(const float* phases, std::int64_t half, float* mixed) {
  for (std::int64_t i = 0; i < half; i += lanes) {
    hn::StoreInterleaved2(hn::LoadU(Tag(), phases + i), hn::LoadU(Tag(), phases + half + i), Tag(), mixed + 2 * i);
  }
}

}  // namespace
}  // namespace voxgrad::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxgrad::kernels {

HWY_EXPORT(multiply_all);
HWY_EXPORT(add_all);
HWY_EXPORT(split);
HWY_EXPORT(merge);

void multiply_along_rows(const RowProduct& product, const float* weights) {
  HWY_DYNAMIC_DISPATCH(multiply_all)(product, weights);
}
void add_row_gradient(const RowProduct& product, float* sums) { HWY_DYNAMIC_DISPATCH(add_all)(product, sums); }

void split_phases(const float* mixed, std::int64_t half, float* phases) {
  HWY_DYNAMIC_DISPATCH(split)(mixed, half, phases);
}
void merge_phases(const float* phases, std::int64_t half, float* mixed) {
  HWY_DYNAMIC_DISPATCH(merge)(phases, half, mixed);
}

}  // namespace voxgrad::kernels
#endif
