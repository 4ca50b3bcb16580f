#include "kernels/conv/problem/wiring.hpp"

#include <numeric>
#include <utility>

namespace voxgrad::kernels {

Wiring::Wiring(std::int64_t x_channels, std::int64_t y_channels, std::vector<std::uint8_t> entries)
    : x_channels_(x_channels), y_channels_(y_channels), entries_(std::move(entries)), orders_(1) {
  TableOrder sorted = sorted_by_part();
  if (!sorted.x.channels.empty() || !sorted.y.channels.empty()) orders_.push_back(std::move(sorted));
  for (TableOrder& order : orders_) find_partners(order);
}

// The parts are the connected components of a graph whose nodes are the x channels and then the y channels. They are
// found by union-find: following `parent` from any node of a component ends at the same root.
TableOrder Wiring::sorted_by_part() const {
  std::vector<std::int64_t> parent(x_channels_ + y_channels_);
  std::iota(parent.begin(), parent.end(), 0);
  const auto root_of = [&](std::int64_t node) {
    while (parent[node] != node) node = parent[node] = parent[parent[node]];
    return node;
  };
  for (std::int64_t x = 0; x < x_channels_; ++x) {
    for (std::int64_t y = 0; y < y_channels_; ++y) {
      if (is_connected(x, y)) parent[root_of(x_channels_ + y)] = root_of(x);
    }
  }
  const auto sorted = [&](std::int64_t first_node, std::int64_t count) {
    std::vector<std::int32_t> channels(count);
    std::iota(channels.begin(), channels.end(), 0);
    std::ranges::sort(channels, {}, [&](std::int32_t c) { return root_of(first_node + c) * count + c; });
    if (std::ranges::is_sorted(channels)) channels.clear();
    return ChannelOrder{channels, {}};
  };
  return {sorted(0, x_channels_), sorted(x_channels_, y_channels_)};
}

void Wiring::find_partners(TableOrder& order) const {
  const auto channel_at = [](const ChannelOrder& side, std::int64_t place) {
    return side.channels.empty() ? place : side.channels[place];
  };
  order.x.partners.resize(x_channels_);
  order.y.partners.resize(y_channels_);
  for (std::int64_t i = 0; i < x_channels_; ++i) {
    for (std::int64_t j = 0; j < y_channels_; ++j) {
      if (!is_connected(channel_at(order.x, i), channel_at(order.y, j))) continue;
      order.x.partners[i].include({j, j + 1});
      order.y.partners[j].include({i, i + 1});
    }
  }
}

}  // namespace voxgrad::kernels
