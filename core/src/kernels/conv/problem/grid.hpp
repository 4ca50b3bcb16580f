// A sweep, cut into cells that all look alike. Along an axis, a cell is `up` voxels of the target, and starts `down`
// voxels further into the source than the one before. With a kernel of 3:
//
//   stride 1                 stride 2, from x to y          stride 2, from y to x
//   source  a b c d          source  a b c d e              source  a b c
//   cell 0  abc              cell 0  abc                    cell 0  a ab       Two voxels, or phases. Each has its
//   cell 1  bcd              cell 1  cde                    cell 1  b bc       own taps, and no zeros are inserted.
//
// A dilated layer at stride 1 is dilation^3 interleaved subgrids, each an undilated convolution of its own.
#pragma once
#include <array>
#include <cstdint>
#include <utility>

#include "kernels/conv/gemm/block_sizes.hpp"
#include "kernels/conv/gemm/packed_voxels.hpp"
#include "kernels/conv/problem/correlation.hpp"

namespace voxgrad::kernels {

/// One axis of one subgrid: a Line whose padding is below `up`.
struct Axis : Line {
  /// Which of its cell's voxels a tap serves.
  constexpr std::int64_t phase(std::int64_t tap) const { return ((pad - tap * dilation) % up + up) % up; }
  /// How far past its cell's start in the source it reads.
  constexpr std::int64_t shift(std::int64_t tap) const { return (phase(tap) + tap * dilation - pad) / up; }
  /// The source voxels that a run of cells reads.
  constexpr std::int64_t span(std::int64_t cells) const { return (cells - 1) * down + shift(kernel - 1) + 1; }
};

class Grid {
 public:
  explicit Grid(const Sweep<float>& sweep) {
    for (int i = 0; i < 3; ++i) {
      Axis& axis = axes[i] = {sweep.lines[i]};
      const std::int64_t size = sweep.target.size[i];
      if (axis.kernel == 1) {  // skip the voxels that no tap reads
        source_spacing_[i] = std::exchange(axis.down, 1);
        axis.dilation = 1;
      } else if (axis.down == 1 && axis.up == 1) {
        source_spacing_[i] = target_spacing_[i] = std::exchange(axis.dilation, 1);
      }
      const std::int64_t odd_part = (axis.pad % axis.up + axis.up) % axis.up;
      origin_[i] = -(std::exchange(axis.pad, odd_part) - odd_part) / axis.up;
      subgrids_[i] = std::min(target_spacing_[i], size);
      cells[i] = divide_up(size, target_spacing_[i] * axis.up);
    }
    volumes = sweep.target.samples * subgrids_.product();
  }

  std::array<Axis, 3> axes;
  Int3 cells;                // in a subgrid
  std::int64_t volumes = 0;  // subgrids in the whole batch

  Int3 phases() const { return {axes[0].up, axes[1].up, axes[2].up}; }
  Int3 source_extent(Int3 count) const { return {axes[0].span(count.d), axes[1].span(count.h), axes[2].span(count.w)}; }
  Int3 target_extent(Int3 count) const { return {count.d * axes[0].up, count.h * axes[1].up, count.w * axes[2].up}; }

  /// What `count` cells from `first` on read.
  Box source_box(std::int64_t volume, Int3 first, Int3 count) const {
    Box box = box_of(volume, source_extent(count), source_spacing_);
    for (int i = 0; i < 3; ++i) box.origin[i] += origin_[i] + first[i] * axes[i].down * source_spacing_[i];
    return box;
  }

  /// What they write.
  Box target_box(std::int64_t volume, Int3 first, Int3 count) const {
    Box box = box_of(volume, target_extent(count), target_spacing_);
    for (int i = 0; i < 3; ++i) box.origin[i] += first[i] * axes[i].up * target_spacing_[i];
    return box;
  }

 private:
  Box box_of(std::int64_t volume, Int3 extent, Int3 spacing) const {
    return {volume / subgrids_.product(), position_in(subgrids_, volume % subgrids_.product()), extent, spacing};
  }

  Int3 subgrids_;
  Int3 origin_;  // of cell 0 in the source
  Int3 source_spacing_ = 1;
  Int3 target_spacing_ = 1;
};

}  // namespace voxgrad::kernels
