// One operand of a brick on its way to or from the Winograd domain. It is transformed an axis at a time, and only one
// point of each axis goes on to the next, so the buffers shrink toward the L1 cache as the work on them grows:
//
//   rows    [d][h][w][channel]                           a few rows of one sheet, as gathered
//     | D
//   slabs   [point d][sheet][h][w][channel]              the whole brick
//     | H
//   strips  [point h][sheet][tile h][w][channel]         for one point along D
//     | W
//   tiles   [point w][sheet][tile h][tile w][channel]    for one point along D and H: a matrix for each point along W
//
// Tiles overlap in the source. Transforming whole slabs and strips does the shared part once.
#pragma once
#include <algorithm>
#include <array>
#include <cstdint>

#include "kernels/conv/gemm/block_sizes.hpp"
#include "kernels/conv/gemm/packed_voxels.hpp"
#include "kernels/conv/winograd/transforms.hpp"

namespace voxgrad::kernels {

/// The sizes of a pyramid's buffers, in floats. Each is for one point, and is also the step to the next point.
struct PyramidSizes {
  std::int64_t rows = 0;  // in all
  std::int64_t slab = 0;
  std::int64_t strip = 0;
  std::int64_t tile = 0;

  /// For a brick of `tiles` (sheets, H, W), each of whose sheets covers `extent` voxels.
  static PyramidSizes of(Int3 tiles, Int3 extent, std::int64_t pitch) {
    return {.rows = std::max(chunk_floats, extent.d * extent.w * pitch),
            .slab = odd_lines(tiles.d * extent.h * extent.w * pitch),
            .strip = odd_lines(tiles.d * tiles.h * extent.w * pitch),
            .tile = odd_lines(tiles.product() * pitch)};
  }
};

struct PyramidBuffers {
  PyramidSizes sizes;
  float* rows = nullptr;
  float* slabs = nullptr;
  float* strips = nullptr;
  float* tiles = nullptr;
};

class Pyramid {
 public:
  /// `tile_step` is the voxels from one tile to the next.
  Pyramid(const PyramidBuffers& buffers, const Transforms& transforms, const Channels& channels, Int3 tiles,
          Int3 extent, Int3 tile_step, std::int64_t points_d)
      : buffers_(buffers),
        transforms_(transforms),
        channels_(channels),
        tiles_(tiles),
        extent_(extent),
        tile_step_(tile_step),
        points_d_(points_d),
        row_(extent.w * channels.pitch) {}

  // ---- From voxels to points

  void load(std::int64_t sheet, const Box& box) const {
    if (const Inside inside(channels_, box); is_in_place(inside)) {
      zero_margins(sheet, inside);
      return along_d(sheet, inside).forward(transforms_[0]);
    }
    for_each_stretch(sheet, box, [&](const Box& stretch, const Stage& stage) {
      gather(channels_, stretch, buffers_.rows);
      stage.forward(transforms_[0]);
    });
  }
  void to_strips(std::int64_t point_d) const { along_h(point_d).forward(transforms_[1]); }
  void to_tiles(std::int64_t point_h) const { along_w(point_h).forward(transforms_[2]); }

  // ---- And back

  void from_tiles(std::int64_t point_h) const { along_w(point_h).backward(transforms_[2]); }
  void from_strips(std::int64_t point_d) const { along_h(point_d).backward(transforms_[1]); }
  void store(std::int64_t sheet, const Box& box, const Job<float>& job, const float* bias) const {
    if (const Inside inside(channels_, box); is_in_place(inside) && bias == nullptr && job.overwrites()) {
      return along_d(sheet, inside).backward(transforms_[0]);
    }
    for_each_stretch(sheet, box, [&](const Box& stretch, const Stage& stage) {
      stage.backward(transforms_[0]);
      scatter(job, channels_, stretch, buffers_.rows, bias);
    });
  }

 private:
  /// Whether the transform along D can work on the tensor itself, without the rows buffer.
  bool is_in_place(const Inside& inside) const {
    return inside.data != nullptr && inside.count.d == extent_.d && channels_.are_like_packed();
  }

  float* slab_voxel(std::int64_t sheet, std::int64_t h, std::int64_t w) const {
    return buffers_.slabs + (sheet * extent_.h + h) * row_ + w * channels_.pitch;
  }

  /// Padding transforms to zeros.
  void zero_margins(std::int64_t sheet, const Inside& inside) const {
    for (std::int64_t point = 0; point < points_d_; ++point) {
      const std::int64_t shift = point * buffers_.sizes.slab;
      float* done = slab_voxel(sheet, 0, 0) + shift;
      for (std::int64_t h = inside.first.h; h < inside.first.h + inside.count.h; ++h) {
        std::fill(done, slab_voxel(sheet, h, inside.first.w) + shift, 0.0F);
        done = slab_voxel(sheet, h, inside.first.w + inside.count.w) + shift;
      }
      std::fill(done, slab_voxel(sheet + 1, 0, 0) + shift, 0.0F);
    }
  }

  Stage along_d(std::int64_t sheet, const Inside& inside) const {
    const std::int64_t pitch = channels_.pitch;
    const bool is_one_run = inside.step.w == pitch;
    return {.voxels = {inside.data, inside.step.d, inside.step.h, inside.step.w},
            .points = {slab_voxel(sheet, inside.first.h, inside.first.w), buffers_.sizes.slab, row_, pitch},
            .loops = {inside.count.h, is_one_run ? 1 : inside.count.w, is_one_run ? inside.count.w * pitch : pitch}};
  }

  /// Goes through a sheet as many rows at a time as the rows buffer holds.
  template <class Body>
  void for_each_stretch(std::int64_t sheet, const Box& box, const Body& body) const {
    const std::int64_t together = std::max<std::int64_t>(chunk_floats / (extent_.d * row_), 1);
    Box stretch = box;
    for (std::int64_t h = 0; h < extent_.h; h += together) {
      stretch.origin.h = box.origin.h + h * box.spacing.h;
      stretch.extent.h = std::min(together, extent_.h - h);
      const std::int64_t width = stretch.extent.h * row_;
      body(stretch, Stage{.voxels = {buffers_.rows, width},
                          .points = {slab_voxel(sheet, h, 0), buffers_.sizes.slab},
                          .loops = {.width = width}});
    }
  }

  Stage along_h(std::int64_t point_d) const {
    return {.voxels = {buffers_.slabs + point_d * buffers_.sizes.slab, row_, extent_.h * row_, tile_step_.h * row_},
            .points = {buffers_.strips, buffers_.sizes.strip, tiles_.h * row_, row_},
            .loops = {tiles_.d, tiles_.h, row_}};
  }

  Stage along_w(std::int64_t point_h) const {
    const std::int64_t pitch = channels_.pitch;
    return {.voxels = {buffers_.strips + point_h * buffers_.sizes.strip, pitch, row_, tile_step_.w * pitch},
            .points = {buffers_.tiles, buffers_.sizes.tile, tiles_.w * pitch, pitch},
            .loops = {tiles_.d * tiles_.h, tiles_.w, pitch}};
  }

  PyramidBuffers buffers_;
  const Transforms& transforms_;
  Channels channels_;
  Int3 tiles_;   // sheets, and tiles along H and W
  Int3 extent_;  // voxels in one sheet
  Int3 tile_step_;
  std::int64_t points_d_;
  std::int64_t row_;  // floats in a row of voxels
};

}  // namespace voxgrad::kernels
