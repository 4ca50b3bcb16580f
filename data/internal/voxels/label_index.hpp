// Where each label lies in a mask, so that a patch can be placed on a structure without searching the whole volume.
#pragma once
#include <cstdint>
#include <memory>
#include <span>
#include <vector>
#include <voxgrad/tensor.hpp>

namespace voxgrad::data {

struct IndexedLabel {
  std::int32_t label = 0;
  std::int64_t voxels = 0;
  /// The offsets of its first voxel and of every `step()`-th one after it: at most 1023, spread over the structure.
  std::span<const std::int64_t> anchors = {};

  std::int64_t step() const { return (voxels - 1) / 1023 + 1; }
  std::int64_t anchor_count() const { return (voxels - 1) / step() + 1; }
};

struct LabelIndex {
  std::vector<IndexedLabel> labels = {};  ///< those that occur, in rising order
  /// Holds the anchors, unless they lie in a file that is mapped into memory.
  std::shared_ptr<std::vector<std::int64_t>> storage = {};
};

/// `labels` is Int32 and contiguous. If it is undefined, the index is empty.
LabelIndex index_labels(const Tensor& labels);

/// The offset of this label's voxel number `n`. It is searched for from the anchor before it.
std::int64_t find_voxel(const IndexedLabel& entry, const Tensor& labels, std::int64_t n);

}  // namespace voxgrad::data
