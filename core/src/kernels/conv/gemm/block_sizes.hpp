// Every block size of the SIMD convolutions, with its reason. They suit cores with 32 KB of L1 and 512 KB of L2 cache,
// or more. None is read from the machine, because sizes decide the order of additions, and so the bits of a result.
#pragma once
#include <algorithm>
#include <cstdint>

#include "partition.hpp"

namespace voxgrad::kernels {

// ---- Registers

/// Floats in a cache line, and in an AVX-512 vector, which is the widest of any target.
constexpr std::int64_t line_floats = 16;

/// The microkernel keeps rows x vectors sums in registers, along with one row of B and one element of A. Eight sums are
/// enough to keep two FMA units busy. Past eight rows, the pointers to A's rows no longer fit the general registers,
/// unless they share one.
constexpr int most_rows(int registers, int vectors, bool share_pointer) {
  return std::min((registers - 1 - vectors) / vectors, share_pointer ? 16 : 8);
}
constexpr int most_vectors(int registers) { return registers >= 32 ? 4 : 3; }

/// How many of the `left` vectors or channels to take next. The last pieces share evenly: with at most six, 13 are
/// 5 + 4 + 4, and not 6 + 6 + 1.
constexpr std::int64_t next_piece(std::int64_t left, std::int64_t most) {
  return left <= most ? left : left <= 2 * most ? divide_up(left, 2) : std::min(divide_up(left, 3), most);
}

// ---- L1 cache

/// The microkernel works on about this many floats of B at a time: half of L1, so that A does not push them out.
constexpr std::int64_t l1_floats = 4096;

/// A deferred norm prefetches this far ahead, which covers the wait for L3.
constexpr std::int64_t prefetch_floats = 512;

/// A Winograd transform prefetches this many cache lines ahead of each store. Anything from one to four does as well.
constexpr std::int64_t prefetch_transform_lines = 2;

/// The most destination channels in a block. L1 then holds 64 rows of B, over which storing the sums costs little.
constexpr std::int64_t widest_block = 64;

/// The voxels in a slab of a 1x1x1 layer: a multiple of the usual register blocks' rows. Half as many do nearly as
/// well.
constexpr std::int64_t slab_voxels = 96;

// ---- L2 cache

/// What a task's own buffers may hold: half of L2, since the weights stream through it too.
constexpr std::int64_t l2_floats = 64 << 10;

/// Winograd packs this many floats at a time if each channel is a volume of its own. With only what L1 holds, each
/// channel would be read in runs too short to stream.
constexpr std::int64_t planar_floats = l2_floats / 4;

/// A direct task takes at least this many cells, if there are as many, to repay reading all the weights.
constexpr std::int64_t fewest_direct_cells = 48;

/// A Winograd task may take this many tiles even if they overflow L2, to repay reading the transformed weights from L3.
constexpr std::int64_t tiles_to_repay_weights = 24;
/// The weight gradient both reads and writes that much, so it may take more.
constexpr std::int64_t tiles_to_repay_sums = 40;
/// A task that transforms the weights for itself has more still to repay.
constexpr std::int64_t tiles_to_repay_transform = 100;

/// A tensor of more floats than this is not in L2 when a pass starts, and is worth prefetching.
constexpr std::int64_t far_floats = 512 << 10;

// ---- L3 cache

/// What a layer can count on, when other cores and the volumes have had their share.
constexpr std::int64_t l3_floats = 1 << 20;

/// No more bytes than this are kept in prediction for one layer. More would come from main memory, hardly faster than
/// they are made afresh, and Winograd's are up to eight times the size of the weight.
constexpr std::int64_t largest_kept_weights = 32 << 20;

// ---- Threads

/// A weight gradient is added up from at most this many partial sums. Their number decides its bits, so it follows from
/// the shape alone, and has to serve any number of threads.
constexpr std::int64_t most_partial_sums = 64;

/// Each partial sum is written, kept and added up at the end. A sum over this many cells repays that.
constexpr std::int64_t cells_per_partial_sum = 256;

// ---- Cache sets

/// Rounds a size up to an odd number of cache lines. Buffers that lie so far apart fall into different cache sets.
constexpr std::int64_t odd_lines(std::int64_t floats) { return (divide_up(floats, line_floats) | 1) * line_floats; }

}  // namespace voxgrad::kernels
