// The rows of a thin layer's tile block on their way to the points, or back:
//
//   packed   [d][channel][w]                    one row of a tile's depth, if the tensor cannot be used itself
//     | D
//   after_d  [point d][h][channel][w]           the whole tile block
//     | H
//   after_h  [point h][tile h][channel][w]      for one point along D
//
// Each row takes `pitch` floats, and starts with its first voxel that lies inside the volume. In a source, what follows
// its voxels is zero, and serves as the padding behind this row and in front of the next.
#pragma once
#include <algorithm>
#include <cstdint>
#include <utility>

#include "kernels/conv/gemm/block_epilogue.hpp"
#include "kernels/conv/gemm/packed_voxels.hpp"
#include "kernels/conv/winograd/transforms.hpp"

namespace voxgrad::kernels {

/// How the rows of the source, or of the destination, lie in the buffers. All are counts of floats.
struct RowLayout {
  std::int64_t channels = 0;
  std::int64_t pitch = 0;
  std::int64_t row_step = 0;      ///< in after_d
  std::int64_t tile_step = 0;     ///< in after_d, from one tile to the next along H
  std::int64_t point_d_step = 0;  ///< in after_d
  std::int64_t point_h_step = 0;  ///< in after_h
};

struct RowBuffers {
  float* packed;
  float* after_d;
  float* after_h;
};

class RowStages {
 public:
  RowStages(const View<float>& tensor, const Region& region, const RowLayout& layout, const RowBuffers& buffers,
            const Transforms& transforms, std::int64_t lanes)
      : turned_(tensor), region_(region), layout_(layout), buffers_(buffers), transforms_(transforms), lanes_(lanes) {
    // `pack` puts a view's channels into the lanes. So it gets a view in which they have traded places with W.
    std::swap(turned_.channels, turned_.size.w);
    std::swap(turned_.channel_step, turned_.step.w);
    const std::int64_t first = std::clamp<std::int64_t>(region.origin.w, 0, tensor.size.w);
    const std::int64_t wanted = std::max<std::int64_t>(region.origin.w + region.extent.w - first, 1);
    along_w_ = {first, std::min(round_up(wanted, lanes), tensor.size.w - first)};
    vectors_ = std::max<std::int64_t>(divide_up(along_w_.count, lanes), 1);
    region_.origin.w = 0;
    region_.extent.w = tensor.channels;
  }

  void forward_d() const {
    const Overlap overlap(slice(), region_);
    const bool is_in_place = can_use_tensor(overlap);
    if (is_in_place) in_tensor(overlap).forward(transforms_[0]);
    for (std::int64_t h = 0; h < region_.extent.h; ++h) {
      if (is_in_place && h >= overlap.first.h && h < overlap.first.h + overlap.count.h) continue;
      pack(slice(), row(h), buffers_.packed);
      in_packed(h).forward(transforms_[0]);
    }
  }

  /// These two take `count` tiles along H, from number `first` on.
  void forward_h(std::int64_t point_d, std::int64_t first, std::int64_t count) const {
    along_h(point_d, first, count).forward(transforms_[1]);
  }
  void backward_h(std::int64_t point_d, std::int64_t first, std::int64_t count) const {
    along_h(point_d, first, count).backward(transforms_[1]);
  }

  void backward_d(const Problem<float>& problem, const BlockEpilogue& epilogue) const {
    const auto finish = [&](const Stage& stage, std::int64_t c) {
      const Int3 step = stage.voxels.step;
      epilogue.apply_to_channel(c, stage.voxels.data + c * step.d, {region_.extent.d, stage.count.h, vectors_},
                                {stage.voxels.element, step.h, step.w});
    };
    const Overlap overlap(slice(), region_);
    if (can_use_tensor(overlap) && problem.overwrites()) {
      const Stage all = in_tensor(overlap);
      for (std::int64_t c = 0; c < layout_.channels; ++c) {  // one at a time, so that the epilogue finds it in L1
        all.only(c).backward(transforms_[0]);
        finish(all, c);
      }
      return;
    }
    for (std::int64_t h = 0; h < overlap.count.h; ++h) {
      const Stage stage = in_packed(h);
      stage.backward(transforms_[0]);
      for (std::int64_t c = 0; c < layout_.channels; ++c) finish(stage, c);
      unpack(problem, slice(), row(h), buffers_.packed);
    }
  }

 private:
  ChannelSlice slice() const { return {turned_, along_w_, nullptr, vectors_ * lanes_}; }

  Region row(std::int64_t h) const {
    Region one = region_;
    one.origin.h += h * one.spacing.h;
    one.extent.h = 1;
    return one;
  }

  bool can_use_tensor(const Overlap& overlap) const {
    return overlap.data != nullptr && overlap.count.d == region_.extent.d && slice().is_like_packed();
  }

  /// The transform along D, for the rows that lie inside the volume, or for row `h` in the packed buffer.
  Stage in_tensor(const Overlap& overlap) const {
    return along_d({overlap.data, overlap.step.d, {overlap.step.w, overlap.step.h, lanes_}}, overlap.first.h,
                   overlap.count.h);
  }
  Stage in_packed(std::int64_t h) const {
    return along_d({buffers_.packed, layout_.channels * vectors_ * lanes_, {vectors_ * lanes_, 0, lanes_}}, h, 1);
  }

  Stage along_d(const Lines& voxels, std::int64_t first, std::int64_t count) const {
    return {.voxels = voxels,
            .points = {buffers_.after_d + first * layout_.row_step,
                       layout_.point_d_step,
                       {layout_.pitch, layout_.row_step, lanes_}},
            .count = {layout_.channels, count, vectors_}};
  }

  Stage along_h(std::int64_t point_d, std::int64_t first, std::int64_t count) const {
    float* const rows = buffers_.after_d + point_d * layout_.point_d_step + first * layout_.tile_step;
    return {
        .voxels = {rows, layout_.row_step, {layout_.tile_step, layout_.pitch, lanes_}},
        .points = {buffers_.after_h, layout_.point_h_step, {layout_.channels * layout_.pitch, layout_.pitch, lanes_}},
        .count = {count, layout_.channels, vectors_}};
  }

  View<float> turned_;
  Region region_;  // of the turned view
  const RowLayout& layout_;
  RowBuffers buffers_;
  const Transforms& transforms_;
  std::int64_t lanes_;
  ChannelRange along_w_;
  std::int64_t vectors_;  // in a row
};

}  // namespace voxgrad::kernels
