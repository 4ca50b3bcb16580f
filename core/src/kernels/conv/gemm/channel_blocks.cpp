#include "kernels/conv/gemm/channel_blocks.hpp"

#include <algorithm>

#include "kernels/conv/gemm/lanes.hpp"

namespace voxgrad::kernels {
namespace {

// The costs that decide where blocks end, in units of the work on one pair of channels.
constexpr double channel_cost = 8;     // copying and transforming one channel of a block
constexpr double block_cost = 160;     // a block of under 16 channels uses only part of each cache line that it loads
constexpr double reordering_cost = 6;  // copying a channel by itself, and not in a vector

double cost_of(const ChannelBlock& block, std::int64_t lanes) {
  const std::int64_t unit = std::max<std::int64_t>(lanes, 8);
  const std::int64_t columns = round_up(block.dests.count, unit);
  return block.sources.count * columns + channel_cost * (round_up(block.sources.count, unit) + columns) + block_cost;
}

/// The length that cuts `channels` into the fewest, most even pieces of at most `limit`, at whole cache lines.
std::int64_t even_length(std::int64_t channels, std::int64_t limit) {
  return round_up(Partition::at_most(channels, limit).longest(), std::min(limit, line_floats));
}

const std::int32_t* channels_of(const ChannelOrder& side) {
  return side.channels.empty() ? nullptr : side.channels.data();
}

}  // namespace

ChannelBlocks::ChannelBlocks(const PlainConv& conv, bool from_y, const TableOrder* order)
    : conv_(&conv),
      from_y_(from_y),
      lanes_(conv.is_depthwise() ? vector_lanes() : lanes_for(dest_channels())),
      source_lanes_(lanes_for(from_y ? conv.y_channels : conv.x_channels)) {
  if (order != nullptr) {
    partners_ = (from_y ? order->x : order->y).partners.data();
    source_order_ = channels_of(from_y ? order->y : order->x);
    dest_order_ = channels_of(from_y ? order->x : order->y);
  }
  enumerate(nullptr);
  depth_block_ = l1_floats / whole_vectors(totals_.most_dests) * 5 / 4;
}

ChannelBlocks ChannelBlocks::cheapest(const PlainConv& conv, bool from_y) {
  if (conv.wiring == nullptr) return {conv, from_y, nullptr};
  const ChannelBlocks as_given(conv, from_y, &conv.wiring->orders().front());
  if (conv.wiring->orders().size() == 1) return as_given;
  const TableOrder& order = conv.wiring->orders().back();
  const ChannelBlocks sorted(conv, from_y, &order);
  const double reordering = reordering_cost * (std::ssize(order.x.channels) + std::ssize(order.y.channels));
  return sorted.cost_ + reordering < as_given.cost_ ? sorted : as_given;
}

ChannelBlocks::ChannelBlocks(const Problem<float>& problem)
    : ChannelBlocks(cheapest(problem.conv, problem.pass == Pass::InputGrad)) {
  const PlainConv& conv = problem.conv;
  if (problem.pass != Pass::WeightGrad) return;
  // At stride 1, x and dy can trade places in the weight gradient. The destinations fill the vectors, so they should be
  // the many channels, and the sources are read with a halo, so they should be the few.
  if (conv.stride == 1 && conv.y_channels < conv.x_channels) {
    const ChannelBlocks from_y = cheapest(conv, /*from_y=*/true);
    const auto work = [](const ChannelBlocks& blocks, Int3 size) {
      return static_cast<double>(blocks.totals_.floats_per_tap) * size.product();
    };
    if (work(from_y, conv.x_size) <= work(*this, conv.y_size)) *this = from_y;
  }
  *this = narrowed({.sources = widest_block});
}

ChannelBlocks ChannelBlocks::narrowed(const BlockLimits& limits) const {
  ChannelBlocks result = *this;
  result.limits_ = {std::min(limits.sources, limits_.sources), std::min(limits.dests, limits_.dests)};
  result.enumerate(nullptr);
  return result;
}

void ChannelBlocks::list_in(Workspace& workspace) {
  auto* const list = workspace.take<ChannelBlock>(totals_.count);
  if (!workspace.is_measuring()) enumerate(list);
  list_ = list;
}

ChannelSpan ChannelBlocks::sources_of(std::int64_t dest) const {
  if (partners_ != nullptr) return partners_[dest];
  const std::int64_t sources = from_y_ ? conv_->y_channels : conv_->x_channels;
  if (conv_->groups == 1) return {0, sources};
  const std::int64_t group = dest / (dest_channels() / conv_->groups);
  return {group * (sources / conv_->groups), (group + 1) * (sources / conv_->groups)};
}

// The block that starts at `first_dest`. Of all the places where it could end, it takes the one with the least cost for
// each destination: more destinations share the work on the sources, but may need more sources.
ChannelBlock ChannelBlocks::block_from(std::int64_t first_dest) const {
  const std::int64_t left = dest_channels() - first_dest;
  if (conv_->is_depthwise()) {
    const ChannelRange range = {first_dest, std::min(left, line_floats)};
    return {.sources = range, .dests = range};
  }
  const std::int64_t group_size = dest_channels() / conv_->groups;
  const std::int64_t left_in_group = group_size - first_dest % group_size;
  const std::int64_t longest =
      std::min(left, left_in_group > widest_block ? even_length(left_in_group, widest_block) : widest_block);
  if (conv_->is_dense()) return {.sources = {0, sources_of(0).end}, .dests = {first_dest, longest}};

  ChannelBlock best;
  ChannelSpan span;
  for (std::int64_t count = 1; count <= longest; ++count) {
    span.include(sources_of(first_dest + count - 1));
    // A block may end with a cache line, or where the next destination shares no source with it.
    if (count < longest && count % line_floats != 0 && sources_of(first_dest + count).begin < span.end) continue;
    // It always has a source, even if its destinations read none.
    const ChannelRange sources =
        span.begin < span.end ? ChannelRange{span.begin, span.end - span.begin} : ChannelRange{0, 1};
    const ChannelBlock block = {.sources = sources, .dests = {first_dest, count}};
    if (best.dests.count == 0 || cost_of(block, lanes_) / count < cost_of(best, lanes_) / best.dests.count)
      best = block;
  }
  return best;
}

void ChannelBlocks::enumerate(ChannelBlock* list) {
  totals_ = {};
  cost_ = 0;
  const auto add = [&](ChannelBlock block) {
    block.rows = conv_->is_depthwise() ? 1 : block.sources.count;
    block.width = whole_vectors(block.dests.count);
    block.offset = totals_.floats_per_tap;
    if (list != nullptr) list[totals_.count] = block;
    ++totals_.count;
    totals_.sources += block.sources.count;
    totals_.dests += block.dests.count;
    totals_.most_sources = std::max(totals_.most_sources, block.sources.count);
    totals_.most_dests = std::max(totals_.most_dests, block.dests.count);
    totals_.floats_per_tap += round_up(block.rows * block.width, line_floats);
    cost_ += cost_of(block, lanes_);
  };
  for (std::int64_t first = 0; first < dest_channels();) {
    const auto [sources, dests, rows, width, offset] = block_from(first);
    first += dests.count;
    if (conv_->is_depthwise()) {
      add({.sources = sources, .dests = dests});
      continue;
    }
    const std::int64_t source_length = even_length(sources.count, limits_.sources);
    const std::int64_t dest_length = even_length(dests.count, limits_.dests);
    for (std::int64_t s = 0; s < sources.count; s += source_length) {
      for (std::int64_t d = 0; d < dests.count; d += dest_length) {
        add({.sources = {sources.first + s, std::min(source_length, sources.count - s)},
             .dests = {dests.first + d, std::min(dest_length, dests.count - d)}});
      }
    }
  }
}

}  // namespace voxgrad::kernels
