#include "dataset/label_map.hpp"

#include <algorithm>
#include <unordered_map>

#include "fail.hpp"
#include "limits.hpp"

namespace voxgrad::segment {

LabelMap map_labels(const Tensor& labels, const std::string& name) {
  LabelMap map = {.counts = {}, .indices = empty(labels.shape(), DType::Int16)};
  std::unordered_map<std::int32_t, std::int16_t> index_of;
  const std::span values(labels.data<std::int32_t>(), labels.numel());
  std::int16_t* indices = map.indices.data<std::int16_t>();
  // Labels come in long runs, so the table is looked up once for each run.
  for (std::size_t begin = 0, end = 0; begin < values.size(); begin = end) {
    while (end < values.size() && values[end] == values[begin]) ++end;
    const auto [found, is_new] = index_of.try_emplace(values[begin], map.counts.size());
    if (is_new) map.counts.push_back({.label = values[begin]});
    if (std::ssize(map.counts) > max_classes) {
      fail("{}: holds more than {} different values, which is the limit for classes; is it an image?", name,
           max_classes);
    }
    map.counts[found->second].voxels += end - begin;
    std::fill(indices + begin, indices + end, found->second);
  }
  return map;
}

}  // namespace voxgrad::segment
