#include "kernels/conv/gemm/packed_weights.hpp"

#include <algorithm>

namespace voxgrad::kernels {

Packing::Packing(const Sweep<float>& sweep, Workspace& workspace)
    : sweep_(sweep), tap_offsets_(workspace.take<std::int64_t>(taps())) {
  if (workspace.is_measuring()) return;
  std::int64_t place = 0;
  for_each_in(sweep.weight.size, [&](Int3 tap) { place_tap(place++, tap); });
}

const float* Packing::bias(const Block& block, std::array<float, widest_block>& room) const {
  if (sweep_.job.bias == nullptr) return nullptr;
  room = {};
  for (std::int64_t n = 0; n < block.targets.count; ++n)
    room[n] = sweep_.bias(sweep_.wiring.target_at(block.targets.first + n));
  return room.data();
}

/// Calls `body(packed element, tap)` for the connected pairs of one row. This is a transposition, so it goes eight
/// targets at a time: their taps then stay in the cache, however their addresses collide.
template <class Body>
void Packing::for_each_tap(const Block& block, std::int64_t row, float* packed, std::int64_t tap_step,
                           const Body& body) const {
  constexpr std::int64_t together = 8;
  const Wiring& wiring = sweep_.wiring;
  const std::int64_t count = taps();
  const std::int64_t* const offsets = tap_offsets_;
  const std::int64_t row_step = sweep_.from_y ? sweep_.weight.sample_step : sweep_.weight.channel_step;
  for (std::int64_t first = 0; first < block.targets.count; first += together) {
    std::array<float*, together> pairs = {};
    for (std::int64_t n = 0; n < std::min(together, block.targets.count - first); ++n) {
      const std::int64_t target = wiring.target_at(block.targets.first + first + n);
      pairs[n] = sweep_.taps(wiring.depthwise ? target : wiring.source_at(block.sources.first + row), target);
    }
    if (std::ranges::find(pairs, nullptr) == pairs.end()) {
      for (const float* pair : pairs) {  // for a later row: these are too many streams for the processor to follow
        __builtin_prefetch(pair + 2 * row_step);
        __builtin_prefetch(pair + 2 * row_step + widest_vector);
      }
      for (std::int64_t place = 0; place < count; ++place) {
        for (std::int64_t n = 0; n < together; ++n)
          body(packed[place * tap_step + first + n], pairs[n][offsets[place]]);
      }
      continue;
    }
    for (std::int64_t n = 0; n < together; ++n) {
      for (std::int64_t place = 0; place < count && pairs[n] != nullptr; ++place) {
        body(packed[place * tap_step + first + n], pairs[n][offsets[place]]);
      }
    }
  }
}

void Packing::pack(float* packed) const {
  const ResolvedConv& conv = sweep_.job.conv;
  for_each_row([&](const Block& block, std::int64_t row, int /*worker*/) {
    float* const first = packed + block.offset * taps() + row * width(block);
    const std::int64_t tap_step = block.rows * width(block);
    const bool is_full = conv.table.empty() && conv.groups == 1 && block.targets.count == width(block);
    for (std::int64_t place = 0; place < taps() && !is_full; ++place) {
      std::fill_n(first + place * tap_step, width(block), 0.0F);
    }
    for_each_tap(block, row, first, tap_step, [](float& element, float tap) { element = tap; });
  });
}

void Packing::finish_gradient(float* partial_sums, std::int64_t parts) const {
  const float scale = sweep_.job.scale;
  for_each_row([&](const Block& block, std::int64_t row, int /*worker*/) {
    const std::int64_t columns = width(block);
    const std::int64_t tap_step = block.rows * columns;
    float* const sums = partial_sums + block.offset * taps() + row * columns;
    for (std::int64_t part = 1; part < parts; ++part) {
      for (std::int64_t place = 0; place < taps(); ++place) {
        float* const sum = sums + place * tap_step;
        const float* const other = sum + part * floats();
        for (std::int64_t n = 0; n < columns; ++n) sum[n] += other[n];
      }
    }
    if (sweep_.job.accumulate) {
      for_each_tap(block, row, sums, tap_step, [=](float sum, float& tap) { tap += scale * sum; });
    } else {
      for_each_tap(block, row, sums, tap_step, [=](float sum, float& tap) { tap = scale * sum; });
    }
  });
}

}  // namespace voxgrad::kernels
