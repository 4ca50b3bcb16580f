// The voxels of a tile block on their way to the points, or back. They are transformed one axis at a time, and only one
// point of each axis goes on to the next. So the buffers shrink toward the L1 cache while the work on them grows:
//
//   packed   [d][h][w][channel]                           a few rows of one plane, if the tensor cannot be used itself
//     | D
//   after_d  [point d][plane][h][w][channel]              the whole tile block
//     | H
//   after_h  [point h][plane][tile h][w][channel]         for one point along D
//     | W
//   after_w  [point w][plane][tile h][tile w][channel]    for one point along D and H: a matrix for each point along W
//
// In the source, the matrices are cut into strips one vector wide, which lie one after another. Whatever the number of
// channels, the microkernel then finds its rows a known step apart.
//
// Tiles overlap in the source. Transforming a whole plane at once does the shared part only once.
#pragma once
#include <algorithm>
#include <cstdint>

#include "kernels/conv/gemm/block_epilogue.hpp"
#include "kernels/conv/gemm/packed_voxels.hpp"
#include "kernels/conv/winograd/transforms.hpp"

namespace voxgrad::kernels {

/// The sizes of the buffers, in floats. All but the first are for one point, and are also the step to the next point.
struct StageSizes {
  std::int64_t packed = 0;
  std::int64_t after_d = 0;
  std::int64_t after_h = 0;
  std::int64_t after_w = 0;

  /// For a tile block of `tiles` (planes, H, W), each of whose planes covers `extent` voxels.
  static StageSizes of(Int3 tiles, Int3 extent, std::int64_t pitch) {
    return {.packed = std::max(planar_floats, extent.d * extent.w * pitch),
            .after_d = odd_lines(tiles.d * extent.h * extent.w * pitch),
            .after_h = odd_lines(tiles.d * tiles.h * extent.w * pitch),
            .after_w = odd_lines((tiles.product() | 1) * pitch)};
  }
};

struct StageBuffers {
  StageSizes sizes;
  float* packed = nullptr;
  float* after_d = nullptr;
  float* after_h = nullptr;
  float* after_w = nullptr;
};

/// The floats from tile to tile in a matrix of `after_w`, and those from one vector of a tile's channels to the next.
struct MatrixSteps {
  std::int64_t lanes;
  std::int64_t tile;
  std::int64_t vector;
};

class VolumeStages {
 public:
  /// `tile_step` is the voxels from one tile to the next, and the other sizes are those of `StageSizes::of`.
  /// `matrix` says how the matrices of `after_w` lie.
  VolumeStages(const StageBuffers& buffers, const Transforms& transforms, const ChannelSlice& slice, Int3 tiles,
               Int3 extent, Int3 tile_step, Int3 points, MatrixSteps matrix)
      : buffers_(buffers),
        transforms_(transforms),
        slice_(slice),
        tiles_(tiles),
        extent_(extent),
        tile_step_(tile_step),
        points_(points),
        matrix_(matrix),
        vectors_(slice.pitch / matrix.lanes),
        row_(extent.w * slice.pitch) {}

  // ---- From the voxels to the points

  void forward_d(std::int64_t plane, const Region& region) const {
    if (const Overlap overlap(slice_, region); can_use_tensor(overlap)) {
      zero_padding(plane, overlap);
      if (slice_.tensor.norm.centres != nullptr) return normalize_along_d(plane, region, overlap);
      return for_each_along_d(plane, region,
                              [&](const Stage& part, const Overlap& /*its*/) { part.forward(transforms_[0]); });
    }
    for_each_few_rows(plane, region, [&](const Region& rows, const Stage& stage) {
      pack(slice_, rows, buffers_.packed);
      stage.forward(transforms_[0]);
    });
  }
  void forward_h(std::int64_t point_d) const {
    if (!skips_h()) along_h(point_d).forward(transforms_[1]);
  }
  void forward_w(std::int64_t point_d, std::int64_t point_h) const {
    along_w(point_d, point_h).forward(transforms_[2]);
  }

  // ---- And back

  void backward_w(std::int64_t point_d, std::int64_t point_h) const {
    along_w(point_d, point_h).backward(transforms_[2]);
  }
  void backward_h(std::int64_t point_d) const {
    if (!skips_h()) along_h(point_d).backward(transforms_[1]);
  }
  void backward_d(std::int64_t plane, const Region& region, const Problem<float>& problem,
                  const BlockEpilogue& epilogue) const {
    if (const Overlap overlap(slice_, region); can_use_tensor(overlap) && problem.overwrites()) {
      for_each_along_d(plane, region, [&](const Stage& part, const Overlap& its) {  // only a gradient has two
        for (std::int64_t h = 0; h < its.count.h; ++h) {
          const Stage row = part.only(h);  // one at a time, so that the epilogue finds it in L1
          row.backward(transforms_[0]);
          epilogue.apply(row.voxels.data, {its.count.d, 1, its.count.w}, its.step);
        }
      });
      return add_residual(problem, slice_, region);
    }
    for_each_few_rows(plane, region, [&](const Region& rows, const Stage& stage) {
      stage.backward(transforms_[0]);
      epilogue.apply(buffers_.packed, rows.extent, packed_steps(rows.extent, slice_.pitch));
      unpack(problem, slice_, rows, buffers_.packed);
      add_residual(problem, slice_, rows);
    });
  }

  /// The transform along H of one row of tiles, to or from the start of `after_h`.
  Stage one_tile_along_h(std::int64_t point_d, std::int64_t tile) const {
    Stage stage = along_h(point_d);
    stage.voxels.data += tile * stage.voxels.step.h;
    stage.count.h = 1;
    return stage;
  }

 private:
  /// With one point, the transform along H would only copy. The one along W then works on `after_d` itself.
  bool skips_h() const { return points_.h == 1; }

  /// Whether the transform along D can work on the tensor itself, without the packed buffer.
  bool can_use_tensor(const Overlap& overlap) const {
    bool can = overlap.data != nullptr && overlap.count.d == extent_.d && slice_.range.count == slice_.pitch &&
               (slice_.tensor.norm.centres == nullptr || transforms_.takes_norm);
    slice_.for_each_part(
        [&](const ChannelSlice& part, std::int64_t place) { can &= part.is_adjacent() && place % matrix_.lanes == 0; });
    return can;
  }

  /// A voxel in `after_d`, for the first point.
  float* voxel_at(std::int64_t plane, std::int64_t h, std::int64_t w) const {
    return buffers_.after_d + (plane * extent_.h + h) * row_ + w * slice_.pitch;
  }

  /// The padding along H and W is all zeros, and so is its transform along D.
  void zero_padding(std::int64_t plane, const Overlap& overlap) const {
    for (std::int64_t point = 0; point < points_.d && overlap.count != extent_; ++point) {
      const std::int64_t shift = point * buffers_.sizes.after_d;
      float* done = voxel_at(plane, 0, 0) + shift;
      for (std::int64_t h = overlap.first.h; h < overlap.first.h + overlap.count.h; ++h) {
        std::fill(done, voxel_at(plane, h, overlap.first.w) + shift, 0.0F);
        done = voxel_at(plane, h, overlap.first.w + overlap.count.w) + shift;
      }
      std::fill(done, voxel_at(plane + 1, 0, 0) + shift, 0.0F);
    }
  }

  /// For the channels from number `place` on, in the loops over rows, voxels and vectors.
  Stage along_d(std::int64_t plane, const Overlap& overlap, std::int64_t place, std::int64_t channels) const {
    return {.voxels = {overlap.data, overlap.step.d, {overlap.step.h, overlap.step.w, matrix_.lanes}},
            .points = {voxel_at(plane, overlap.first.h, overlap.first.w) + place,
                       buffers_.sizes.after_d,
                       {row_, slice_.pitch, matrix_.lanes}},
            .count = {overlap.count.h, overlap.count.w, channels / matrix_.lanes}};
  }

  /// Calls `body(stage along D, overlap)` for the one or two arrays that hold the channels.
  template <class Body>
  void for_each_along_d(std::int64_t plane, const Region& region, const Body& body) const {
    slice_.for_each_part([&](const ChannelSlice& part, std::int64_t place) {
      const Overlap overlap(part, region);
      Stage stage = along_d(plane, overlap, place, part.range.count);
      const bool is_one_run = overlap.step.w == slice_.pitch && part.range.count == slice_.pitch;  // along a row
      if (is_one_run) stage.count = {overlap.count.h, 1, overlap.count.w * vectors_};
      body(stage, overlap);
    });
  }

  void normalize_along_d(std::int64_t plane, const Region& region, const Overlap& overlap) const {
    DeferredNorm norm = slice_.tensor.norm;
    norm.centres += region.sample * norm.sample_step + slice_.range.first;
    Stage stage = along_d(plane, overlap, 0, slice_.pitch);
    stage.swap_inner_loops();
    stage.voxels.norm = &norm;
    stage.forward(transforms_[0]);
  }

  /// Goes through a plane, as many rows at a time as the packed buffer holds.
  template <class Body>
  void for_each_few_rows(std::int64_t plane, const Region& region, const Body& body) const {
    const std::int64_t floats = slice_.tensor.channel_step > slice_.tensor.step.w ? planar_floats : l1_floats;
    const std::int64_t together = std::max<std::int64_t>(floats / (extent_.d * row_), 1);
    Region rows = region;
    for (std::int64_t h = 0; h < extent_.h; h += together) {
      rows.origin.h = region.origin.h + h * region.spacing.h;
      rows.extent.h = std::min(together, extent_.h - h);
      const std::int64_t width = rows.extent.h * row_;
      body(rows, Stage{.voxels = {buffers_.packed, width, matrix_.lanes},
                       .points = {voxel_at(plane, h, 0), buffers_.sizes.after_d, matrix_.lanes},
                       .count = {1, 1, rows.extent.h * extent_.w * vectors_}});
    }
  }

  Stage along_h(std::int64_t point_d) const {
    float* const planes = buffers_.after_d + point_d * buffers_.sizes.after_d;
    return {.voxels = {planes, row_, {extent_.h * row_, tile_step_.h * row_, matrix_.lanes}},
            .points = {buffers_.after_h, buffers_.sizes.after_h, {tiles_.h * row_, row_, matrix_.lanes}},
            .count = {tiles_.d, tiles_.h, extent_.w * vectors_}};
  }

  Stage along_w(std::int64_t point_d, std::int64_t point_h) const {
    float* const rows = skips_h() ? buffers_.after_d + point_d * buffers_.sizes.after_d
                                  : buffers_.after_h + point_h * buffers_.sizes.after_h;
    Stage stage = {
        .voxels = {rows, slice_.pitch, {row_, tile_step_.w * slice_.pitch, matrix_.lanes}},
        .points = {buffers_.after_w, buffers_.sizes.after_w, {tiles_.w * matrix_.tile, matrix_.tile, matrix_.vector}},
        .count = {tiles_.d * tiles_.h, tiles_.w, vectors_}};
    if (tiles_.w > vectors_) stage.swap_inner_loops();  // the innermost should be the longer
    return stage;
  }

  StageBuffers buffers_;
  const Transforms& transforms_;
  ChannelSlice slice_;
  Int3 tiles_;
  Int3 extent_;
  Int3 tile_step_;
  Int3 points_;
  MatrixSteps matrix_;
  std::int64_t vectors_;  // in a voxel
  std::int64_t row_;      // the floats in a row of voxels
};

}  // namespace voxgrad::kernels
