#include <map>

#include "voxels/label_index.hpp"

namespace voxgrad::data {
namespace {

/// Calls `visit(label, offset, length)` for each run of equal labels. Masks have long runs, so work is done once a run.
template <class Visit>
void for_each_run(std::span<const std::int32_t> values, const Visit& visit) {
  for (std::size_t begin = 0, end = 0; begin < values.size(); begin = end) {
    while (end < values.size() && values[end] == values[begin]) ++end;
    visit(values[begin], begin, end - begin);
  }
}

}  // namespace

LabelIndex index_labels(const Tensor& labels) {
  if (!labels.defined() || labels.dtype() != DType::Int32) return {};
  const std::span values(labels.data<std::int32_t>(), labels.numel());
  struct Tally {
    IndexedLabel entry;
    std::int64_t* anchors = nullptr;
    std::int64_t seen = 0;
  };
  std::map<std::int32_t, Tally> tallies;
  for_each_run(values,
               [&](std::int32_t label, std::int64_t, std::int64_t length) { tallies[label].entry.voxels += length; });

  std::int64_t total = 0;
  for (const auto& [label, tally] : tallies) total += tally.entry.anchor_count();
  LabelIndex index = {.storage = std::make_shared<std::vector<std::int64_t>>(total)};
  std::int64_t* next = index.storage->data();
  for (auto& [label, tally] : tallies) {
    tally.anchors = next;
    index.labels.push_back({label, tally.entry.voxels, std::span(next, tally.entry.anchor_count())});
    next += tally.entry.anchor_count();
  }

  for_each_run(values, [&](std::int32_t label, std::int64_t offset, std::int64_t length) {
    Tally& tally = tallies[label];
    const std::int64_t step = tally.entry.step();
    for (std::int64_t k = (tally.seen + step - 1) / step; k * step < tally.seen + length; ++k) {
      tally.anchors[k] = offset + k * step - tally.seen;
    }
    tally.seen += length;
  });
  return index;
}

std::int64_t find_voxel(const IndexedLabel& entry, const Tensor& labels, std::int64_t n) {
  const std::int32_t* values = labels.data<std::int32_t>();
  std::int64_t offset = entry.anchors[n / entry.step()];
  for (std::int64_t left = n % entry.step(); left > 0;) left -= values[++offset] == entry.label ? 1 : 0;
  return offset;
}

}  // namespace voxgrad::data
