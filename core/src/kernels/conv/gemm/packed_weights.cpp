// In the user's tensor, the taps of one pair of channels usually lie together. Packed, the destinations of one tap do.
// So packing is a transposition. It goes through a small buffer, a batch of packed rows at a time, so that both sides
// are read and written in whole cache lines.
#include "kernels/conv/gemm/packed_weights.hpp"

#include <algorithm>
#include <array>

#include "kernels/simd/rows.hpp"

namespace voxgrad::kernels {

/// A few rows of B, each of which holds all the destinations for one source and one tap. They are numbered as they lie
/// in the tensor: by source, and within a source by tap.
struct WeightPacker::Batch {
  static constexpr std::int64_t capacity = 32;

  std::int64_t first = 0;
  std::int64_t count = 0;
  /// Where the batch starts in the tensor, if it is a plain matrix there with these two steps, and null otherwise.
  float* matrix = nullptr;
  std::int64_t row_step = 0;
  std::int64_t dest_step = 0;
  std::array<std::int64_t, capacity> packed_at;  ///< each row's offset in the packed buffer
  alignas(64) std::array<float, capacity * widest_block> rows;
};

WeightPacker::WeightPacker(const Correlation<float>& correlation, const ChannelBlocks& blocks, Workspace& workspace)
    : correlation_(correlation),
      blocks_(blocks),
      taps_(correlation.weight.size.product()),
      is_reversed_(dot(position_in(correlation.weight.size, taps_ - 1), correlation.weight.step) < 0),
      offsets_(workspace.take<std::int64_t>(taps_)),
      places_(workspace.take<std::int64_t>(taps_)) {
  if (workspace.is_measuring()) return;
  std::int64_t place = 0;
  for_each_in(correlation.weight.size, [&](Int3 tap) { place_tap(place++, tap); });
  for (std::int64_t t = 1; t < taps_; ++t) are_taps_adjacent_ &= offsets_[t] == offsets_[0] + t;
}

void WeightPacker::place_tap(std::int64_t place, Int3 tap) {
  const Int3 kernel = correlation_.weight.size;
  const std::int64_t number = (tap.d * kernel.h + tap.h) * kernel.w + tap.w;
  const std::int64_t t = is_reversed_ ? taps_ - 1 - number : number;
  offsets_[t] = dot(tap, correlation_.weight.step);
  places_[t] = place;
}

/// Calls `body(batch)` until the rows are covered, with everything in the batch set but its values.
template <class Body>
void WeightPacker::for_each_batch(const ChannelBlock& block, ChannelRange rows, const Body& body) const {
  const PlainConv& conv = correlation_.problem.conv;
  const View<float>& weight = correlation_.weight;
  const std::int64_t source_step = correlation_.from_y ? weight.sample_step : weight.channel_step;
  // Without a table, the whole block lies in one group if two opposite corners of it do.
  const std::int64_t last_source = block.sources.first + block.sources.count - 1;
  const std::int64_t last_dest = block.dests.first + block.dests.count - 1;
  const bool is_matrix = conv.wiring == nullptr && are_taps_adjacent_ &&
                         correlation_.taps(last_source, block.dests.first) != nullptr &&
                         correlation_.taps(block.sources.first, last_dest) != nullptr;
  // A batch may run on into the next source's taps if its rows then still lie evenly.
  const bool joins_sources = taps_ == 1 || source_step == taps_;
  const std::int64_t end = (rows.first + rows.count) * taps_;

  Batch batch;
  batch.row_step = taps_ == 1 ? source_step : 1;
  batch.dest_step = correlation_.from_y ? weight.channel_step : weight.sample_step;
  for (batch.first = rows.first * taps_; batch.first < end; batch.first += batch.count) {
    std::int64_t row = batch.first / taps_;
    std::int64_t t = batch.first % taps_;
    batch.count = std::min(Batch::capacity, joins_sources ? end - batch.first : taps_ - t);
    if (is_matrix) batch.matrix = correlation_.taps(block.sources.first + row, block.dests.first) + offsets_[t];
    for (std::int64_t i = 0; i < batch.count; ++i) {
      batch.packed_at[i] = start_of(block) + (places_[t] * block.rows + row) * block.width;
      if (++t < taps_) continue;
      t = 0;
      ++row;
    }
    // Each destination is a stream of its own, and those are too many for the processor's prefetcher to follow.
    for (std::int64_t n = 0; n < block.dests.count && is_matrix && batch.row_step == 1; ++n) {
      const float* const later =
          batch.matrix + n * batch.dest_step + (joins_sources ? 2 * Batch::capacity : source_step);
      __builtin_prefetch(later, 0, 1);
      __builtin_prefetch(later + line_floats, 0, 1);
    }
    body(batch);
  }
}

/// The slow way, for any strides and any table: calls `body(value in the batch, weight)` for each connected pair.
template <class Body>
void WeightPacker::for_each_weight(const ChannelBlock& block, Batch& batch, const Body& body) const {
  const bool is_depthwise = correlation_.problem.conv.is_depthwise();
  for (std::int64_t i = 0; i < batch.count;) {
    const std::int64_t row = (batch.first + i) / taps_;
    const std::int64_t first_tap = (batch.first + i) % taps_;
    const std::int64_t run = std::min(taps_ - first_tap, batch.count - i);
    for (std::int64_t n = 0; n < block.dests.count; ++n) {
      const std::int64_t dest = blocks_.dest_at(block.dests.first + n);
      float* const taps = correlation_.taps(is_depthwise ? dest : blocks_.source_at(block.sources.first + row), dest);
      for (std::int64_t t = 0; t < run && taps != nullptr; ++t) {
        body(batch.rows[(i + t) * block.width + n], taps[offsets_[first_tap + t]]);
      }
    }
    i += run;
  }
}

void WeightPacker::pack_rows(const ChannelBlock& block, ChannelRange rows, float* packed) const {
  const auto copy_rows = simd::row_loops_of<float>().copy;
  for_each_batch(block, rows, [&](Batch& batch) {
    const bool has_zeros = batch.matrix == nullptr || block.dests.count < block.width;
    if (has_zeros) std::fill_n(batch.rows.data(), batch.count * block.width, 0.0F);
    if (batch.matrix != nullptr) {
      copy_rows({batch.matrix, batch.count, block.dests.count, batch.row_step, batch.dest_step}, batch.rows.data(),
                block.width);
    } else {
      for_each_weight(block, batch, [](float& value, float weight) { value = weight; });
    }
    for (std::int64_t i = 0; i < batch.count; ++i) {
      std::copy_n(&batch.rows[i * block.width], block.width, packed + batch.packed_at[i]);
    }
  });
}

void WeightPacker::pack(float* packed) const {
  for_each_rows(1, [&](const ChannelBlock& block, ChannelRange rows, int) { pack_rows(block, rows, packed); });
}

void WeightPacker::unpack_sum(const float* partial_sums, std::int64_t count) const {
  const simd::RowLoops<float> loops = simd::row_loops_of<float>();
  const Problem<float>& problem = correlation_.problem;
  for_each_rows(count, [&](const ChannelBlock& block, ChannelRange rows, int /*worker*/) {
    for_each_batch(block, rows, [&](Batch& batch) {
      for (std::int64_t i = 0; i < batch.count; ++i) {
        const float* const first = partial_sums + batch.packed_at[i];
        float* const sum = &batch.rows[i * block.width];
        std::copy_n(first, block.width, sum);
        if (count > 1) loops.fold_into(Fold::Sum, {first + floats(), count - 1, block.width, floats()}, sum, 0);
      }
      const bool is_plain_store = batch.matrix != nullptr && problem.overwrites();
      if (is_plain_store && batch.row_step == 1) {
        loops.copy({batch.rows.data(), block.dests.count, batch.count, 1, block.width}, batch.matrix, batch.dest_step);
      } else if (is_plain_store && batch.dest_step == 1) {
        loops.copy({batch.rows.data(), batch.count, block.dests.count, block.width}, batch.matrix, batch.row_step);
      } else {
        for_each_weight(block, batch, [&](float sum, float& weight) { problem.finish(weight, sum); });
      }
    });
  });
}

}  // namespace voxgrad::kernels
