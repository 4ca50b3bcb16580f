#include "voxels/label_map.hpp"

#include <algorithm>
#include <unordered_map>

#include "fail.hpp"
#include "limits.hpp"

namespace voxgrad::segment {

LabelMap map_labels(const Tensor& labels, const std::string& name) {
  const Int3 size = spatial_size(labels.shape());
  LabelMap map = {.regions = {}, .indices = empty(labels.shape(), DType::Int16)};
  std::unordered_map<std::int32_t, std::int16_t> index_of;
  const std::int32_t* row = labels.data<std::int32_t>();
  std::int16_t* indices = map.indices.data<std::int16_t>();
  // Labels come in long runs, so all the work is done once a run.
  for_each_voxel({size.d, size.h, 1}, [&](Int3 first, std::int64_t) {
    for (std::int64_t end = 0; first.w < size.w; first.w = end) {
      const std::int32_t label = row[first.w];
      while (end < size.w && row[end] == label) ++end;
      const auto [found, is_new] = index_of.try_emplace(label, map.regions.size());
      if (is_new) map.regions.push_back({.label = label, .bounds = {.begin = first}});
      if (std::ssize(map.regions) > max_classes) {
        fail("{}: holds more than {} different values, which is the limit for classes; is it an image?", name,
             max_classes);
      }
      Region& region = map.regions[found->second];
      region.voxels += end - first.w;
      const Int3 past(first.d + 1, first.h + 1, end);
      for (int axis = 0; axis < 3; ++axis) {
        region.bounds.begin[axis] = std::min(region.bounds.begin[axis], first[axis]);
        region.bounds.end[axis] = std::max(region.bounds.end[axis], past[axis]);
      }
      indices = std::fill_n(indices, end - first.w, found->second);
    }
    row += size.w;
  });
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
