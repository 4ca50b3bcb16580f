// What the two forms of Winograd's algorithm share that transform only D and H: depthwise.hpp, and thin/.
#pragma once
#include <optional>
#include <utility>

#include "kernels/conv/winograd/plan.hpp"
#include "kernels/conv/winograd/schemes.hpp"
#include "kernels/conv/winograd/transforms.hpp"

namespace voxgrad::kernels {

/// The schemes for which `estimate(plan)` is lowest, with tiles of `cells_along_w`. The plan still has to be cut.
template <class Estimate>
std::optional<WinogradPlan> best_plan_along_d_and_h(const GridShape& grid, std::int64_t cells_along_w,
                                                    const std::optional<SchemeChoice>& forced,
                                                    const Estimate& estimate) {
  std::optional<WinogradPlan> best;
  for (int d = 0; d < std::ssize(schemes); ++d) {
    if (!schemes[d].serves(grid.axes[0]) || (forced && (*forced)[0] != d)) continue;
    for (int h = 0; h < std::ssize(schemes); ++h) {
      if (!schemes[h].serves(grid.axes[1]) || (forced && (*forced)[1] != h)) continue;
      WinogradPlan plan = {.schemes = {d, h, 0},
                           .cells = {schemes[d].cells, schemes[h].cells, cells_along_w},
                           .points = {schemes[d].points(), schemes[h].points(), 1}};
      for (int axis = 0; axis < 3; ++axis) plan.tiles[axis] = divide_up(grid.cells[axis], plan.cells[axis]);
      // Seven or eight points round worse than six, and their transforms take more arithmetic.
      const auto penalty = [](std::int64_t points) { return points == 7 || points == 8 ? 1.1 : 1; };
      plan.cycles = estimate(plan) * penalty(plan.points.d) * penalty(plan.points.h);
      if (!best || plan.cycles < best->cycles) best = plan;
    }
  }
  return best;
}

/// The weights' way along D and along H, from `taps` [kd][kh][length] to `points` [point d][point h][length].
inline std::pair<Stage, Stage> plane_weight_stages(float* taps, float* after_d, float* points, std::int64_t kernel_h,
                                                   Int3 count, std::int64_t length, std::int64_t lanes) {
  const std::int64_t plane = kernel_h * length;
  return {{{taps, plane, lanes}, {after_d, plane, lanes}, {1, 1, plane / lanes}},
          {{after_d, length, {0, plane, lanes}},
           {points, length, {0, count.h * length, lanes}},
           {1, count.d, length / lanes}}};
}

}  // namespace voxgrad::kernels
