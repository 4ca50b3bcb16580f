// The SIMD kernels only know dense convolutions. Groups, connection tables and very wide layers reach them as blocks:
// rectangles of the channel table that cover all its connected pairs. What lies outside every block costs nothing.
//
//               targets                      reordered
//             O X O X O X                  [O O O] X X X
//   sources   X O X O X O       ->         [O X O] X X X        An X inside a block is packed as a zero.
//             O X X X O X                   X X X [O O O]
//             X O X O X O                   X X X [O O O]
#pragma once
#include <array>
#include <cstdint>
#include <vector>

namespace voxgrad {
struct ResolvedConv;
}

namespace voxgrad::kernels {

/// Neighbours in a Wiring's order of channels.
struct ChannelRange {
  std::int64_t first = 0;
  std::int64_t count = 0;
};

struct Block {
  ChannelRange sources;     // the channels that a pass reads
  ChannelRange targets;     // those it writes; the weight gradient reads them too
  std::int64_t rows = 0;    // of one tap's weight matrix: a row for each source, or just one if depthwise
  std::int64_t offset = 0;  // floats that the blocks before this one need for one tap
};

struct Wiring {
  std::vector<Block> blocks;
  std::vector<std::int32_t> source_order;  // the channel at each place; empty if they are in their own order
  std::vector<std::int32_t> target_order;
  bool from_y = false;     // the sources are y's channels and the targets x's, not the other way round
  bool depthwise = false;  // each target reads only the source with its own number

  std::int64_t floats_per_tap = 0;  // over all blocks
  std::int64_t most_sources = 0;    // in one block
  std::int64_t most_targets = 0;

  std::int64_t source_at(std::int64_t place) const { return source_order.empty() ? place : source_order[place]; }
  std::int64_t target_at(std::int64_t place) const { return target_order.empty() ? place : target_order[place]; }
};

/// One for each Pass. The output goes from x to y, the input gradient back, and the weight gradient the cheaper way.
std::array<Wiring, 3> plan_wirings(const ResolvedConv& conv);

}  // namespace voxgrad::kernels
