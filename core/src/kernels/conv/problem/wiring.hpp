// A connection table, and what can be read off it: which channels belong together. Many tables fall apart into dense
// parts once their channels are sorted, and a kernel can then skip everything between the parts.
//
//                y channels                     sorted
//               O X O X O X                  [O O O] X X X
//   x channels  X O X O X O       ->         [O X O] X X X
//               O X X X O X                   X X X [O O O]
//               X O X O X O                   X X X [O O O]
#pragma once
#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

namespace voxgrad::kernels {

/// The places [begin, end) in some order of channels. It starts empty.
struct ChannelSpan {
  std::int64_t begin = std::numeric_limits<std::int64_t>::max();
  std::int64_t end = 0;

  /// Grows just enough to cover `other` too.
  void include(const ChannelSpan& other) { *this = {std::min(begin, other.begin), std::max(end, other.end)}; }
};

/// One side of the table, x or y, in some order.
struct ChannelOrder {
  std::vector<std::int32_t> channels;  ///< the channel at each place; empty if each is at its own number
  std::vector<ChannelSpan> partners;   ///< for each place, where its connections lie in the other side's order
};

/// Both sides.
struct TableOrder {
  ChannelOrder x;
  ChannelOrder y;
};

class Wiring {
 public:
  /// `entries` is [x channel][y channel], and not zero where the two are connected.
  Wiring(std::int64_t x_channels, std::int64_t y_channels, std::vector<std::uint8_t> entries);

  bool is_connected(std::int64_t x, std::int64_t y) const { return entries_[x * y_channels_ + y] != 0; }

  /// The channels as they are, and then, if that is another order, sorted so that each connected part lies together.
  const std::vector<TableOrder>& orders() const { return orders_; }

  bool operator==(const Wiring& other) const { return y_channels_ == other.y_channels_ && entries_ == other.entries_; }

 private:
  TableOrder sorted_by_part() const;
  void find_partners(TableOrder& order) const;

  std::int64_t x_channels_;
  std::int64_t y_channels_;
  std::vector<std::uint8_t> entries_;
  std::vector<TableOrder> orders_;
};

}  // namespace voxgrad::kernels
