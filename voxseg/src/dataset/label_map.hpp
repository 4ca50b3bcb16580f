// The labels in a mask may be any whole numbers. Counting and training are easier on the indices 0, 1, 2, ...
#pragma once
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "from_data.hpp"

namespace voxgrad::segment {

/// How often one label occurs in a mask.
struct LabelCount {
  std::int32_t label = 0;
  std::int64_t voxels = 0;
};

struct LabelMap {
  std::vector<LabelCount> counts;  ///< in the order in which they are first met
  Tensor indices;                  ///< Int16, (D, H, W): each voxel's place in `counts`
};

/// From contiguous Int32 (D, H, W). Throws, starting with `name`, if there are more values than there can be classes.
LabelMap map_labels(const Tensor& labels, const std::string& name);

/// table[indices], in the table's dtype. `indices` is Int16 and contiguous.
template <class T>
Tensor look_up(const Tensor& indices, const std::vector<T>& table) {
  Tensor result = empty(indices.shape(), dtype_of<T>());
  T* next = result.data<T>();
  for (const std::int16_t index : std::span(indices.data<std::int16_t>(), indices.numel())) *next++ = table[index];
  return result;
}

}  // namespace voxgrad::segment
