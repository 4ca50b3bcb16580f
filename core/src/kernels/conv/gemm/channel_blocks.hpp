// The microkernel only knows dense matrices of limited width. So the table of source channels by destination channels
// is covered with rectangles, the channel blocks, and each is then a small dense convolution. A wide layer is cut into
// several. With groups or a connection table, what lies outside every block costs nothing, and an unconnected pair
// inside a block is packed as a zero.
#pragma once
#include <cstdint>
#include <limits>

#include "kernels/conv/gemm/block_sizes.hpp"
#include "kernels/conv/problem/problem.hpp"
#include "kernels/conv/problem/workspace.hpp"

namespace voxgrad::kernels {

/// Channels that are neighbours in the order that the blocks use.
struct ChannelRange {
  std::int64_t first = 0;
  std::int64_t count = 0;
};

struct ChannelBlock {
  ChannelRange sources;
  ChannelRange dests;
  std::int64_t rows = 0;    ///< of one tap's weight matrix: a row for each source, or just one if depthwise
  std::int64_t width = 0;   ///< of that matrix: the destinations, rounded up to whole vectors
  std::int64_t offset = 0;  ///< the floats that the matrices of all earlier blocks take, for one tap
};

/// The most channels that a block may have. Only a weight gradient can limit the sources: in the other passes, two
/// blocks would then write to the same destination.
struct BlockLimits {
  std::int64_t sources = std::numeric_limits<std::int32_t>::max();
  std::int64_t dests = widest_block;
};

/// Sums and maxima over all blocks.
struct BlockTotals {
  std::int64_t count = 0;
  std::int64_t sources = 0;
  std::int64_t dests = 0;
  std::int64_t most_sources = 0;
  std::int64_t most_dests = 0;
  std::int64_t floats_per_tap = 0;

  bool operator==(const BlockTotals&) const = default;
};

/// The blocks of one pass. It allocates nothing: the blocks are worked out afresh until `list_in` has stored them.
class ChannelBlocks {
 public:
  /// The output goes from x to y, the input gradient from y to x, and the weight gradient whichever way is cheaper.
  explicit ChannelBlocks(const Problem<float>& problem);

  /// The same blocks, each cut further to give more threads a task. That changes no bit of a result.
  ChannelBlocks narrowed(const BlockLimits& limits) const;

  /// Stores the blocks, for `operator[]`.
  void list_in(Workspace& workspace);
  const ChannelBlock& operator[](std::int64_t index) const { return list_[index]; }

  const BlockTotals& totals() const { return totals_; }
  bool from_y() const { return from_y_; }

  /// The channel at each place, or null if the channels are in their own order.
  const std::int32_t* source_order() const { return source_order_; }
  const std::int32_t* dest_order() const { return dest_order_; }
  bool is_reordered() const { return source_order_ != nullptr || dest_order_ != nullptr; }
  std::int64_t source_at(std::int64_t place) const { return source_order_ != nullptr ? source_order_[place] : place; }
  std::int64_t dest_at(std::int64_t place) const { return dest_order_ != nullptr ? dest_order_[place] : place; }

  /// The floats in a vector of destinations, and in one of sources.
  std::int64_t lanes() const { return lanes_; }
  std::int64_t source_lanes() const { return source_lanes_; }
  std::int64_t whole_vectors(std::int64_t channels) const { return round_up(channels, lanes_); }

  /// The `Product::depth_block` for these blocks. It decides the order of additions, so narrowing leaves it as it is.
  std::int64_t depth_block() const { return depth_block_; }

 private:
  ChannelBlocks(const PlainConv& conv, bool from_y, const TableOrder* order);
  static ChannelBlocks cheapest(const PlainConv& conv, bool from_y);

  std::int64_t dest_channels() const { return from_y_ ? conv_->x_channels : conv_->y_channels; }
  ChannelSpan sources_of(std::int64_t dest) const;
  ChannelBlock block_from(std::int64_t first_dest) const;
  /// Works out the totals, and stores the blocks too if there is a list.
  void enumerate(ChannelBlock* list);

  const PlainConv* conv_;
  bool from_y_;
  const ChannelSpan* partners_ = nullptr;  // of each destination, if there is a table
  const std::int32_t* source_order_ = nullptr;
  const std::int32_t* dest_order_ = nullptr;
  std::int64_t lanes_;
  std::int64_t source_lanes_;
  BlockLimits limits_;

  BlockTotals totals_;
  double cost_ = 0;
  std::int64_t depth_block_ = 0;
  const ChannelBlock* list_ = nullptr;
};

}  // namespace voxgrad::kernels
