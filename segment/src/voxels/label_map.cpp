#include "voxels/label_map.hpp"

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

void for_each_piece(const Tensor& indices, const std::vector<bool>& wanted,
                    const std::function<void(std::int16_t, std::span<const std::int32_t>)>& visit) {
  const Int3 size = spatial_size(indices.shape());
  const std::int16_t* index = indices.data<std::int16_t>();
  std::vector<bool> seen(size.product());
  std::vector<std::int32_t> piece;  // also the queue of a breadth-first search
  for (std::int64_t seed = 0; seed < size.product(); ++seed) {
    if (!wanted[index[seed]] || seen[seed]) continue;
    seen[seed] = true;
    piece.assign(1, seed);
    for (std::size_t next = 0; next < piece.size(); ++next) {
      const Int3 at = voxel_at(piece[next], size);
      for (auto d = std::max<std::int64_t>(at.d - 1, 0); d < std::min(at.d + 2, size.d); ++d) {
        for (auto h = std::max<std::int64_t>(at.h - 1, 0); h < std::min(at.h + 2, size.h); ++h) {
          for (auto w = std::max<std::int64_t>(at.w - 1, 0); w < std::min(at.w + 2, size.w); ++w) {
            const std::int64_t neighbour = offset_of({d, h, w}, size);
            if (seen[neighbour] || index[neighbour] != index[seed]) continue;
            seen[neighbour] = true;
            piece.push_back(neighbour);
          }
        }
      }
    }
    visit(index[seed], piece);
  }
}

void keep_largest_pieces(Tensor& indices, const std::vector<bool>& wanted) {
  std::int16_t* index = indices.data<std::int16_t>();
  std::vector<std::vector<std::int32_t>> largest(wanted.size());
  for_each_piece(indices, wanted, [&](std::int16_t which, std::span<const std::int32_t> piece) {
    const bool is_larger = piece.size() > largest[which].size();
    for (const std::int32_t offset : is_larger ? std::span<const std::int32_t>(largest[which]) : piece)
      index[offset] = 0;
    if (is_larger) largest[which].assign(piece.begin(), piece.end());
  });
}

}  // namespace voxgrad::segment
