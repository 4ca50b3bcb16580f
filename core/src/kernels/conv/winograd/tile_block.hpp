// Where the bricks of a WinogradPlan lie in the source and in the target.
#pragma once
#include <cstdint>

#include "kernels/conv/problem/grid.hpp"
#include "kernels/conv/winograd/plan.hpp"

namespace voxgrad::kernels {

class Brick {
 public:
  /// Bricks are numbered along W first, then H, then through the sheets.
  Brick(const WinogradPlan& plan, const Grid& grid, std::int64_t index) : plan_(plan), grid_(grid) {
    const Int3 place = position_in({plan.bricks[0].parts, plan.bricks[1].parts, plan.bricks[2].parts}, index);
    for (int i = 0; i < 3; ++i) {
      first_[i] = plan.bricks[i].begin(place[i]);
      tiles_[i] = plan.bricks[i].length(place[i]);
    }
  }

  /// Its sheets, and its tiles along H and W.
  Int3 tiles() const { return tiles_; }
  /// The cells of one of its sheets.
  Int3 cells() const { return {plan_.cells.d, tiles_.h * plan_.cells.h, tiles_.w * plan_.cells.w}; }

  Box source_box(std::int64_t sheet) const { return grid_.source_box(volume(sheet), first_cell(sheet), cells()); }
  Box target_box(std::int64_t sheet) const { return grid_.target_box(volume(sheet), first_cell(sheet), cells()); }

 private:
  std::int64_t volume(std::int64_t sheet) const { return (first_.d + sheet) / plan_.tiles.d; }
  Int3 first_cell(std::int64_t sheet) const {
    return {(first_.d + sheet) % plan_.tiles.d * plan_.cells.d, first_.h * plan_.cells.h, first_.w * plan_.cells.w};
  }

  const WinogradPlan& plan_;
  const Grid& grid_;
  Int3 first_;
  Int3 tiles_;
};

}  // namespace voxgrad::kernels
