#pragma once
#include <algorithm>
#include <cstdlib>
#include <span>
#include <vector>

#include "voxels/grid.hpp"

namespace voxgrad::data {

/// Calls `visit(label, offsets)` for each connected component of each label that `is_wanted(label)`, in the order of
/// their first voxels. Two neighbours are joined if their indices differ along at most `connectivity` axes.
template <class Label, class IsWanted, class Visit>
void for_each_component(const Label* labels, Int3 size, int connectivity, const IsWanted& is_wanted,
                        const Visit& visit) {
  std::vector<bool> seen(size.product());
  std::vector<std::int32_t> component;  // it is also the queue of a breadth-first search
  for (std::int64_t seed = 0; seed < size.product(); ++seed) {
    if (!is_wanted(labels[seed]) || seen[seed]) continue;
    seen[seed] = true;
    component.assign(1, seed);
    for (std::size_t next = 0; next < component.size(); ++next) {
      const Int3 at = voxel_at(component[next], size);
      for (auto d = std::max<std::int64_t>(at.d - 1, 0); d < std::min(at.d + 2, size.d); ++d) {
        for (auto h = std::max<std::int64_t>(at.h - 1, 0); h < std::min(at.h + 2, size.h); ++h) {
          for (auto w = std::max<std::int64_t>(at.w - 1, 0); w < std::min(at.w + 2, size.w); ++w) {
            const std::int64_t neighbour = offset_of({d, h, w}, size);
            if (seen[neighbour] || labels[neighbour] != labels[seed]) continue;
            if (std::abs(d - at.d) + std::abs(h - at.h) + std::abs(w - at.w) > connectivity) continue;
            seen[neighbour] = true;
            component.push_back(neighbour);
          }
        }
      }
    }
    visit(labels[seed], std::span<const std::int32_t>(component));
  }
}

}  // namespace voxgrad::data
