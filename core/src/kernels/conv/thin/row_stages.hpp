// The rows of a thin layer's tile block on their way to the points, or back:
//
//   packed   [d][h or channel][w]               one channel or one row, if the tensor cannot be used itself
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

#include "kernels/conv/gemm/block_epilogue.hpp"
#include "kernels/conv/gemm/packed_voxels.hpp"
#include "kernels/conv/gemm/prefetcher.hpp"
#include "kernels/conv/winograd/transforms.hpp"

namespace voxgrad::kernels {

/// How the rows of the source, or of the destination, lie in the buffers. All but the first count floats.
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
      : tensor_(tensor), region_(region), layout_(layout), buffers_(buffers), transforms_(transforms), lanes_(lanes) {
    const std::int64_t first = std::clamp<std::int64_t>(region.origin.w, 0, tensor.size.w);
    const std::int64_t wanted = std::max<std::int64_t>(region.origin.w + region.extent.w - first, 1);
    along_w_ = {first, std::min(round_up(wanted, lanes), tensor.size.w - first)};
    vectors_ = std::max<std::int64_t>(divide_up(along_w_.count, lanes), 1);
  }

  void add_to(Prefetcher& prefetcher) const {
    tensor_.for_each_part([&](const View<float>& part, std::int64_t /*first_channel*/) {
      const Turned turned(part, *this, nullptr);
      turned.is_planar ? prefetcher.add(slice(turned), turned.region)
                       : prefetcher.add({part, {0, part.channels}, nullptr, 0}, region_);
    });
  }

  void forward_d() const {
    tensor_.for_each_part([&](const View<float>& part, std::int64_t first_channel) {
      const Turned turned(part, *this, buffers_.after_d + first_channel * layout_.pitch);
      const Overlap overlap(slice(turned), turned.region);
      const std::int64_t rows = turned.region.extent.w;
      const std::int64_t first = can_use_tensor(turned, overlap) ? overlap.first.w : rows;
      const std::int64_t end = can_use_tensor(turned, overlap) ? first + overlap.count.w : rows;
      for (std::int64_t sheet = 0; sheet < turned.region.extent.h; ++sheet) {
        for (const ChannelRange some : {ChannelRange{0, first}, {end, rows - end}}) {
          if (some.count == 0) continue;
          pack(slice(turned), turned.piece(sheet, some), buffers_.packed);
          along_d(turned, in_packed(some.count), sheet, some).forward(transforms_[0]);
        }
        if (first < end)
          along_d(turned, in_tensor(overlap, sheet), sheet, {first, end - first}).forward(transforms_[0]);
      }
    });
  }

  /// These two take `count` tiles along H, from number `first` on.
  void forward_h(std::int64_t point_d, std::int64_t first, std::int64_t count) const {
    along_h(point_d, first, count).forward(transforms_[1]);
  }
  void backward_h(std::int64_t point_d, std::int64_t first, std::int64_t count) const {
    along_h(point_d, first, count).backward(transforms_[1]);
  }

  void backward_d(const Problem<float>& problem, const BlockEpilogue& epilogue) const {
    tensor_.for_each_part([&](const View<float>& part, std::int64_t first_channel) {
      const Turned turned(part, *this, buffers_.after_d + first_channel * layout_.pitch);
      const Overlap overlap(slice(turned), turned.region);
      const bool is_packed = !can_use_tensor(turned, overlap) || !problem.overwrites();
      const ChannelRange rows = {0, overlap.count.w};
      for (std::int64_t sheet = 0; sheet < overlap.count.h && rows.count > 0; ++sheet) {
        const Lines voxels = is_packed ? in_packed(rows.count) : in_tensor(overlap, sheet);
        along_d(turned, voxels, sheet, rows).backward(transforms_[0]);
        const Int3 step = {voxels.element, voxels.step.h, 1};
        if (turned.is_planar)
          epilogue.apply_to_channel(first_channel + sheet, voxels.data,
                                    {region_.extent.d, rows.count, vectors_ * lanes_}, step);
        for (std::int64_t c = 0; c < rows.count && !turned.is_planar; ++c) {
          epilogue.apply_to_channel(first_channel + c, voxels.data + c * step.h,
                                    {region_.extent.d, 1, vectors_ * lanes_}, step);
        }
        if (is_packed) unpack(problem, slice(turned), turned.piece(sheet, rows), buffers_.packed);
        add_residual(problem, slice(turned), turned.piece(sheet, rows));
      }
    });
  }

 private:
  /// `pack` puts a view's channels into the lanes, so it gets a view whose "channels" are W. Its H counts the sheets,
  /// which are packed one at a time, and its W the rows of a sheet. To follow the tensor's memory, a sheet is one
  /// channel if the tensor is planar, and otherwise one position along H.
  struct Turned {
    Turned(const View<float>& tensor, const RowStages& stages, float* points)
        : is_planar(tensor.step.w == 1),
          view(tensor.with_channels_along_w()),
          region(stages.region_),
          after_d(points),
          sheet_step(stages.layout_.row_step),
          row_step(stages.layout_.pitch) {
      region.origin.w = 0;
      region.extent.w = tensor.channels;
      if (!is_planar) return;
      view = view.with_axes_swapped(1, 2);
      for (Int3* axes : {&region.origin, &region.extent, &region.spacing}) std::swap(axes->h, axes->w);
      std::swap(sheet_step, row_step);
    }

    Region piece(std::int64_t sheet, ChannelRange rows) const {
      const Int3 origin = {region.origin.d, region.origin.h + sheet * region.spacing.h,
                           region.origin.w + rows.first * region.spacing.w};
      return {region.sample, origin, {region.extent.d, 1, rows.count}, region.spacing};
    }

    bool is_planar;
    View<float> view;
    Region region;
    float* after_d;
    std::int64_t sheet_step;  // in after_d
    std::int64_t row_step;
  };

  ChannelSlice slice(const Turned& turned) const { return {turned.view, along_w_, nullptr, vectors_ * lanes_}; }

  bool can_use_tensor(const Turned& turned, const Overlap& overlap) const {
    return turned.is_planar && overlap.data != nullptr && overlap.count.d == region_.extent.d &&
           slice(turned).is_like_packed();
  }

  Lines in_tensor(const Overlap& overlap, std::int64_t sheet) const {
    return {overlap.data + sheet * overlap.step.h, overlap.step.d, {0, overlap.step.w, lanes_}};
  }
  Lines in_packed(std::int64_t rows) const {
    return {buffers_.packed, rows * vectors_ * lanes_, {0, vectors_ * lanes_, lanes_}};
  }

  Stage along_d(const Turned& turned, const Lines& voxels, std::int64_t sheet, ChannelRange rows) const {
    float* const points = turned.after_d + sheet * turned.sheet_step + rows.first * turned.row_step;
    return {voxels, {points, layout_.point_d_step, {0, turned.row_step, lanes_}}, {1, rows.count, vectors_}};
  }

  Stage along_h(std::int64_t point_d, std::int64_t first, std::int64_t count) const {
    float* const rows = buffers_.after_d + point_d * layout_.point_d_step + first * layout_.tile_step;
    return {
        .voxels = {rows, layout_.row_step, {layout_.tile_step, layout_.pitch, lanes_}},
        .points = {buffers_.after_h, layout_.point_h_step, {layout_.channels * layout_.pitch, layout_.pitch, lanes_}},
        .count = {count, layout_.channels, vectors_}};
  }

  const View<float>& tensor_;
  Region region_;
  const RowLayout& layout_;
  RowBuffers buffers_;
  const Transforms& transforms_;
  std::int64_t lanes_;
  ChannelRange along_w_;
  std::int64_t vectors_;  // in a row
};

}  // namespace voxgrad::kernels
