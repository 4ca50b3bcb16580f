// The destination of a correlation, cut into cells that all read the source in the same way. Usually a cell is one
// voxel. Only when a strided convolution runs from y to x is it `stride` voxels along each axis, its phases: each phase
// uses taps of its own, so no zeros have to be inserted into the source. With a kernel of 3, along one axis:
//
//   stride 1                 stride 2, from x to y          stride 2, from y to x
//   source  a b c d          source  a b c d e              source  a b c
//   cell 0 reads abc         cell 0 reads abc               cell 0: phase 0 reads a, and phase 1 reads ab
//   cell 1 reads bcd         cell 1 reads cde               cell 1: phase 0 reads b, and phase 1 reads bc
//
// Dilation is removed here too, where the stride is 1. With a dilation of 2, even voxels only read even ones, and odd
// voxels odd ones, so a volume is 2 * 2 * 2 interleaved subgrids, each with an undilated convolution of its own.
#pragma once
#include <array>
#include <cstdint>
#include <utility>

#include "kernels/conv/problem/correlation.hpp"
#include "partition.hpp"

namespace voxgrad::kernels {

/// The voxels origin + i * spacing of one sample, for each i below `extent`. They may lie outside the volume.
struct Region {
  std::int64_t sample = 0;
  Int3 origin;
  Int3 extent;
  Int3 spacing = 1;
};

/// One axis of one subgrid. The Grid handles padding by starting the source early, and `pad` is only what remains when
/// that is not a whole number of source voxels. So it is 0 unless a cell has several phases.
struct GridAxis : AxisMap {
  /// Which voxel of a cell this tap serves.
  constexpr std::int64_t phase(std::int64_t tap) const { return ((pad - tap * dilation) % up + up) % up; }
  /// The source voxel that the tap reads, counted from the first one that its cell reads.
  constexpr std::int64_t shift(std::int64_t tap) const { return (phase(tap) + tap * dilation - pad) / up; }
  /// How many source voxels a run of neighbouring cells reads.
  constexpr std::int64_t span(std::int64_t cells) const { return (cells - 1) * down + shift(kernel - 1) + 1; }
};

/// The sizes of a grid, which are all that the estimates of time need to know.
struct GridShape {
  std::array<GridAxis, 3> axes;
  Int3 cells;                 ///< in a subgrid
  std::int64_t subgrids = 0;  ///< in the whole batch; without dilation, each sample is one

  Int3 phases() const { return {axes[0].up, axes[1].up, axes[2].up}; }
  /// Source voxels from one cell to the next.
  Int3 source_step() const { return {axes[0].down, axes[1].down, axes[2].down}; }
  /// The voxels that `count` cells read, and those that they write.
  Int3 source_extent(Int3 count) const { return {axes[0].span(count.d), axes[1].span(count.h), axes[2].span(count.w)}; }
  Int3 dest_extent(Int3 count) const { return times(count, phases()); }

  bool operator==(const GridShape&) const = default;
};

class Grid : public GridShape {
 public:
  /// Whether dilation splits W into subgrids too, or its taps keep their gaps.
  enum class Rows { Split, Whole };

  explicit Grid(const Correlation<float>& correlation, Rows rows = Rows::Split) {
    for (int i = 0; i < 3; ++i) {
      GridAxis& axis = axes[i] = {correlation.axes[i]};
      const std::int64_t size = correlation.dest.size[i];
      if (axis.kernel == 1) {  // the stride then skips voxels that no tap reads
        source_spacing_[i] = std::exchange(axis.down, 1);
        axis.dilation = 1;
      } else if (axis.down == 1 && axis.up == 1 && (i < 2 || rows == Rows::Split)) {
        source_spacing_[i] = dest_spacing_[i] = std::exchange(axis.dilation, 1);
      }
      const std::int64_t remainder = (axis.pad % axis.up + axis.up) % axis.up;
      origin_[i] = -(std::exchange(axis.pad, remainder) - remainder) / axis.up;
      subgrids_in_sample_[i] = std::min(dest_spacing_[i], size);
      cells[i] = divide_up(size, dest_spacing_[i] * axis.up);
    }
    subgrids = correlation.dest.samples * subgrids_in_sample_.product();
  }

  /// What `count` cells read, starting at cell `first` of a subgrid.
  Region source_region(std::int64_t subgrid, Int3 first, Int3 count) const {
    Region region = region_of(subgrid, source_extent(count), source_spacing_);
    for (int i = 0; i < 3; ++i) region.origin[i] += origin_[i] + first[i] * axes[i].down * source_spacing_[i];
    return region;
  }

  /// What they write.
  Region dest_region(std::int64_t subgrid, Int3 first, Int3 count) const {
    Region region = region_of(subgrid, dest_extent(count), dest_spacing_);
    for (int i = 0; i < 3; ++i) region.origin[i] += first[i] * axes[i].up * dest_spacing_[i];
    return region;
  }

 private:
  Region region_of(std::int64_t subgrid, Int3 extent, Int3 spacing) const {
    return {subgrid / subgrids_in_sample_.product(),
            position_in(subgrids_in_sample_, subgrid % subgrids_in_sample_.product()), extent, spacing};
  }

  Int3 subgrids_in_sample_;
  Int3 origin_;  // the first source voxel that cell 0 reads; padding makes it negative
  Int3 source_spacing_ = 1;
  Int3 dest_spacing_ = 1;
};

/// Cells or tiles along D, H and W, each cut by a Partition. The pieces are numbered along W first.
struct Partition3 {
  std::array<Partition, 3> axes;

  /// Piece number `index`: `count` items from `first` on.
  struct Piece {
    Int3 first;
    Int3 count;
  };
  Piece operator[](std::int64_t index) const {
    const Int3 at = position_in(parts(), index);
    return {{axes[0].begin(at.d), axes[1].begin(at.h), axes[2].begin(at.w)},
            {axes[0].length(at.d), axes[1].length(at.h), axes[2].length(at.w)}};
  }

  Int3 parts() const { return {axes[0].parts, axes[1].parts, axes[2].parts}; }
  std::int64_t pieces() const { return parts().product(); }
  Int3 largest() const { return {axes[0].longest(), axes[1].longest(), axes[2].longest()}; }
};

}  // namespace voxgrad::kernels
