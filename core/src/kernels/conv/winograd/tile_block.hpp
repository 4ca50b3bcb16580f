// Where a tile block of a WinogradPlan lies in the source and in the destination.
#pragma once
#include <cstdint>

#include "kernels/conv/problem/grid.hpp"
#include "kernels/conv/winograd/plan.hpp"

namespace voxgrad::kernels {

class TileBlock {
 public:
  TileBlock(const WinogradPlan& plan, const Grid& grid, std::int64_t index)
      : plan_(plan), grid_(grid), piece_(plan.cut[index]) {}

  /// Its planes, and its tiles along H and W.
  Int3 tiles() const { return piece_.count; }
  /// The cells of one of its planes.
  Int3 cells() const { return times(plan_.cells, {1, tiles().h, tiles().w}); }

  Region source_region(std::int64_t plane) const {
    return grid_.source_region(subgrid(plane), first_cell(plane), cells());
  }
  Region dest_region(std::int64_t plane) const { return grid_.dest_region(subgrid(plane), first_cell(plane), cells()); }

 private:
  std::int64_t subgrid(std::int64_t plane) const { return (piece_.first.d + plane) / plan_.tiles.d; }
  Int3 first_cell(std::int64_t plane) const {
    return times(plan_.cells, {(piece_.first.d + plane) % plan_.tiles.d, piece_.first.h, piece_.first.w});
  }

  const WinogradPlan& plan_;
  const Grid& grid_;
  Partition3::Piece piece_;
};

}  // namespace voxgrad::kernels
