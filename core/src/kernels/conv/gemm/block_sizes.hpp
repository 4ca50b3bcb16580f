// Every block size of the convolution kernels, with its reason. They suit cores with 32 KB of L1 and 512 KB of L2
// cache, or more. None is read from the machine or depends on the thread count, because sizes decide the order of
// additions, and so the bits of a result.
#pragma once
#include <algorithm>
#include <cstdint>

#include "kernels/runs.hpp"

namespace voxgrad::kernels {

// ---- Registers

/// Floats in an AVX-512 vector, and in a cache line. Packed buffers leave room for it on every target.
constexpr std::int64_t widest_vector = 16;

/// The microkernel holds rows x vectors sums, one row of B and one broadcast of A in registers. Eight sums are enough
/// to keep two FMA units busy; past eight rows, the pointers to them no longer fit the general registers.
constexpr int most_rows(int registers, int vectors) { return std::min((registers - 1 - vectors) / vectors, 8); }
constexpr int most_vectors(int registers) { return registers >= 32 ? 4 : 3; }

// ---- L1 cache

/// The microkernel goes through B in chunks of this many floats: half of L1, so that A does not push them out.
constexpr std::int64_t chunk_floats = 4096;

/// It asks for B this far ahead, which covers the wait for L3. Much further, and the lines crowd out those in use.
constexpr std::int64_t prefetch_floats = 256;

/// Target channels in a block. A chunk of B is then 64 rows or more, over which storing the sums costs little.
constexpr std::int64_t widest_block = 64;

/// vol2col's matrices have at most this many rows and columns. Eigen then packs them on the stack, not the heap.
constexpr std::int64_t gemm_tile = 96;

// ---- L2 cache

/// A direct task's patch of the source and tile of the target, together: half of L2, as weights stream by too.
constexpr std::int64_t direct_floats = 64 << 10;
/// A direct task takes at least this many voxels, if there are as many, to repay reading all the weights.
constexpr std::int64_t fewest_direct_cells = 48;

/// A Winograd brick's transformed slices: half of L2.
constexpr std::int64_t brick_floats = 64 << 10;
/// A brick may always take this many tiles, to repay reading the transformed weights from L3.
constexpr std::int64_t brick_tiles_allowed = 24;
/// The weight gradient reads and writes that much, so it takes more.
constexpr std::int64_t gradient_brick_tiles_allowed = 40;

/// A brick that transforms the weights for itself takes up to this many.
constexpr std::int64_t large_brick_tiles = 100;

// ---- L3 cache

/// What a layer can count on, when other cores and the volumes have had their share.
constexpr std::int64_t shared_cache_floats = 1 << 20;

// ---- Threads

/// Small layers are still cut into this many tasks, if the tasks can stay efficient.
constexpr std::int64_t tasks_wanted = 16;

/// Each part of a weight gradient's sum is zeroed, kept and added up at the end. This many rows of work repay that.
constexpr std::int64_t rows_per_partial_sum = 160;

// ---- What the wiring weighs, in units of the work on one pair of channels

constexpr double channel_cost = 8;     // copying and transforming one channel of a block
constexpr double block_cost = 160;     // blocks under 16 channels use only part of a cache line, or of a vector
constexpr double reordering_cost = 6;  // copying a channel by itself, not in a vector

// ---- Cutting ranges

constexpr std::int64_t round_up(std::int64_t a, std::int64_t b) { return divide_up(a, b) * b; }

/// Buffers that are an odd number of cache lines apart fall into different cache sets.
constexpr std::int64_t odd_lines(std::int64_t floats) { return (divide_up(floats, widest_vector) | 1) * widest_vector; }

/// [0, total) in `parts` pieces whose lengths differ by one at most.
struct Split {
  std::int64_t total = 1;
  std::int64_t parts = 1;

  static constexpr Split at_most(std::int64_t total, std::int64_t length) {
    return {total, divide_up(total, std::max<std::int64_t>(length, 1))};
  }
  constexpr std::int64_t begin(std::int64_t part) const {
    return part * (total / parts) + std::min(part, total % parts);
  }
  constexpr std::int64_t length(std::int64_t part) const { return total / parts + (part < total % parts ? 1 : 0); }
  constexpr std::int64_t longest() const { return length(0); }
};

/// How a weight gradient's `pieces` of the volume, with `rows` rows of work in all, are grouped into partial sums.
/// Powers of two share out evenly among the usual numbers of threads.
constexpr Split partial_sums(std::int64_t pieces, std::int64_t rows, std::int64_t blocks) {
  std::int64_t parts = 1;
  const auto is_worth_doubling = [&] {
    return parts * blocks < 2 || (parts * blocks < tasks_wanted && rows >= 2 * parts * rows_per_partial_sum);
  };
  while (2 * parts <= pieces && is_worth_doubling()) parts *= 2;
  return {pieces, parts};
}

}  // namespace voxgrad::kernels
