#include "kernels/conv/gemm/channel_blocks.hpp"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "kernels/conv/gemm/block_sizes.hpp"
#include "kernels/conv/problem/resolved.hpp"

namespace voxgrad::kernels {
namespace {

using Order = std::vector<std::int32_t>;

/// The places from a target's first source to its last.
struct Hull {
  std::int64_t begin = std::numeric_limits<std::int64_t>::max();
  std::int64_t end = 0;

  void include(const Hull& other) { *this = {std::min(begin, other.begin), std::max(end, other.end)}; }
  /// A block always has a source, even if its targets read none.
  ChannelRange range() const { return begin < end ? ChannelRange{begin, end - begin} : ChannelRange{0, 1}; }
};

/// Orders of x's and y's channels that put each connected part of the table together.
std::array<Order, 2> orders_by_component(const ResolvedConv& conv) {
  std::vector<std::int64_t> leader(conv.x_channels + conv.y_channels);  // union-find; y's channels come after x's
  std::iota(leader.begin(), leader.end(), 0);
  const auto find = [&](std::int64_t node) {
    while (leader[node] != node) node = leader[node] = leader[leader[node]];
    return node;
  };
  for (std::int64_t x = 0; x < conv.x_channels; ++x) {
    for (std::int64_t y = 0; y < conv.y_channels; ++y) {
      if (conv.is_connected(x, y)) leader[find(conv.x_channels + y)] = find(x);
    }
  }
  const auto sorted = [&](std::int64_t first, std::int64_t count) {
    Order order(count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::int32_t channel) { return find(first + channel); });
    return order;
  };
  return {sorted(0, conv.x_channels), sorted(conv.x_channels, conv.y_channels)};
}

std::vector<Hull> hulls_of(const ResolvedConv& conv, const Wiring& wiring) {
  const bool from_y = wiring.from_y;
  const std::int64_t sources = from_y ? conv.y_channels : conv.x_channels;
  std::vector<Hull> hulls(from_y ? conv.x_channels : conv.y_channels);
  for (std::int64_t t = 0; t < std::ssize(hulls); ++t) {
    if (conv.table.empty()) {
      const std::int64_t group = t / (std::ssize(hulls) / conv.groups);
      hulls[t] = {group * (sources / conv.groups), (group + 1) * (sources / conv.groups)};
      continue;
    }
    for (std::int64_t s = 0; s < sources; ++s) {
      const std::int64_t source = wiring.source_at(s);
      const std::int64_t target = wiring.target_at(t);
      if (from_y ? conv.is_connected(target, source) : conv.is_connected(source, target)) hulls[t].include({s, s + 1});
    }
  }
  return hulls;
}

/// In units of one pair of channels.
double cost_of(std::int64_t sources, std::int64_t targets) {
  const std::int64_t columns = round_up(targets, 8);
  const double evenness = 0.01 * targets * targets;  // breaks ties in favour of equal blocks
  return sources * columns + channel_cost * (round_up(sources, 8) + columns) + block_cost + evenness;
}

/// Cuts the targets into the cheapest blocks, by dynamic programming on where the last starts. Returns the cost.
double cut_into_blocks(const std::vector<Hull>& hulls, Wiring& wiring) {
  const std::int64_t targets = std::ssize(hulls);
  std::vector<double> best(targets + 1, std::numeric_limits<double>::infinity());
  std::vector<Block> last(targets + 1);
  best[0] = 0;
  for (std::int64_t end = 1; end <= targets; ++end) {
    // A cut is worth trying at the end of a vector, and between parts that share no source.
    if (end < targets && end % 16 != 0 && hulls[end].begin < hulls[end - 1].end) continue;
    Hull hull;
    for (std::int64_t first = end - 1; first >= std::max<std::int64_t>(end - widest_block, 0); --first) {
      hull.include(hulls[first]);
      const double cost = best[first] + cost_of(hull.range().count, end - first);
      if (cost >= best[end]) continue;
      best[end] = cost;
      last[end] = {.sources = hull.range(), .targets = {first, end - first}};
    }
  }
  for (std::int64_t end = targets; end > 0; end = last[end].targets.first) wiring.blocks.push_back(last[end]);
  std::ranges::reverse(wiring.blocks);
  return best[targets];
}

Wiring measured(Wiring wiring) {
  wiring.floats_per_tap = wiring.most_sources = wiring.most_targets = 0;
  for (Block& block : wiring.blocks) {
    block.rows = wiring.depthwise ? 1 : block.sources.count;
    block.offset = wiring.floats_per_tap;
    wiring.floats_per_tap += block.rows * round_up(block.targets.count, widest_vector);
    wiring.most_sources = std::max(wiring.most_sources, block.sources.count);
    wiring.most_targets = std::max(wiring.most_targets, block.targets.count);
  }
  return wiring;
}

Wiring cheapest_wiring(const ResolvedConv& conv, const std::array<Order, 2>& orders, bool from_y) {
  Wiring plain;
  plain.from_y = from_y;
  const double plain_cost = cut_into_blocks(hulls_of(conv, plain), plain);
  if (conv.table.empty()) return plain;

  Wiring reordered;
  reordered.from_y = from_y;
  double cost = 0;
  const auto adopt = [&](const Order& order, Order& place) {
    if (std::ranges::is_sorted(order)) return;
    place = order;
    cost += reordering_cost * std::ssize(order);
  };
  adopt(orders[from_y ? 1 : 0], reordered.source_order);
  adopt(orders[from_y ? 0 : 1], reordered.target_order);
  cost += cut_into_blocks(hulls_of(conv, reordered), reordered);
  return cost < plain_cost ? reordered : plain;
}

/// Blocks of the weight gradient share nothing, so their sources can be divided too.
Wiring with_narrow_sources(Wiring wiring) {
  for (const Block& wide : std::exchange(wiring.blocks, {})) {
    const std::int64_t sources = wide.sources.count;
    const std::int64_t width = round_up(divide_up(sources, divide_up(sources, widest_block)), widest_vector);
    for (std::int64_t first = 0; first < sources; first += width) {
      wiring.blocks.push_back(
          {.sources = {wide.sources.first + first, std::min(width, sources - first)}, .targets = wide.targets});
    }
  }
  return wiring;
}

/// At stride 1, x and dy can trade places in the weight gradient. The targets fill the vectors, so they should be many,
/// and the sources are read with a halo, so they should be few.
bool sums_better_from_y(const ResolvedConv& conv, const Wiring& forward, const Wiring& backward) {
  const auto work = [](const Wiring& wiring, Int3 size) { return 1.0 * wiring.floats_per_tap * size.product(); };
  return conv.stride == 1 && conv.y_channels < conv.x_channels &&
         work(backward, conv.x_size) <= work(forward, conv.y_size);
}

Wiring depthwise_wiring(std::int64_t channels, bool from_y) {
  Wiring wiring;
  wiring.from_y = from_y;
  wiring.depthwise = true;
  for (std::int64_t first = 0; first < channels; first += widest_block) {
    const ChannelRange range = {first, std::min(widest_block, channels - first)};
    wiring.blocks.push_back({.sources = range, .targets = range});
  }
  return wiring;
}

}  // namespace

std::array<Wiring, 3> plan_wirings(const ResolvedConv& conv) {
  if (conv.groups > 1 && conv.groups == conv.x_channels && conv.groups == conv.y_channels) {
    const Wiring forward = measured(depthwise_wiring(conv.groups, /*from_y=*/false));
    return {forward, measured(depthwise_wiring(conv.groups, /*from_y=*/true)), forward};
  }
  const std::array<Order, 2> orders = conv.table.empty() ? std::array<Order, 2>() : orders_by_component(conv);
  const Wiring forward = measured(cheapest_wiring(conv, orders, /*from_y=*/false));
  const Wiring backward = measured(cheapest_wiring(conv, orders, /*from_y=*/true));
  return {forward, backward,
          measured(with_narrow_sources(sums_better_from_y(conv, forward, backward) ? backward : forward))};
}

}  // namespace voxgrad::kernels
