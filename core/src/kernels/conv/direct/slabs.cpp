#include "kernels/conv/direct/slabs.hpp"

#include <algorithm>
#include <memory>

#include "kernels/conv/gemm/microkernel.hpp"
#include "kernels/conv/gemm/prefetcher.hpp"

namespace voxgrad::kernels {
namespace {

constexpr std::int64_t slabs_per_task = 8;
/// While one slab is multiplied, the memory is asked for the one that lies this far ahead.
constexpr std::int64_t slabs_ahead = 2;

const std::int64_t* take_multiples(Workspace& workspace, std::int64_t count, std::int64_t step) {
  auto* const table = workspace.take<std::int64_t>(count);
  for (std::int64_t i = 0; i < count && !workspace.is_measuring(); ++i) table[i] = i * step;
  return table;
}

/// The voxels of each sample as one row.
View<float> as_rows(View<float> view) {
  view.size = {1, 1, view.size.product()};
  return view;
}

}  // namespace

PointwiseSlabs::Layer::Layer(const BlockedProblem& of, std::int64_t pitch, Workspace& workspace)
    : blocked(of),
      source_pitch(pitch),
      dest_pitch(of.blocks.whole_vectors(of.correlation.dest.channels)),
      channels(take_multiples(workspace, source_pitch, 1)),
      source_rows(take_multiples(workspace, slab_voxels, source_pitch)),
      dest_rows(take_multiples(workspace, slab_voxels, dest_pitch)),
      epilogues(workspace.take<BlockEpilogue>(of.blocks.totals().count)),
      sums(workspace.take_each<float>(slab_voxels * dest_pitch)) {
  for (std::int64_t i = 0; i < of.blocks.totals().count && !workspace.is_measuring(); ++i)
    std::construct_at(epilogues + i, of.correlation, of.blocks, of.blocks[i]);
}

// dest [voxel][dest channel] = source [voxel][source channel] * weights [source channel][dest channel]
void PointwiseSlabs::Layer::apply(const float* source, const float* weights, float* dest, std::int64_t voxels,
                                  Prefetcher& prefetcher) const {
  const ChannelBlocks& blocks = blocked.blocks;
  for (std::int64_t i = 0; i < blocks.totals().count; ++i) {
    const ChannelBlock& block = blocks[i];
    multiply({.a = source,
              .a_rows = source_rows,
              .a_columns = channels,
              .b = weights + blocked.packer.start_of(block),
              .b_step = block.width,
              .c = dest + block.dests.first,
              .c_rows = dest_rows,
              .rows = voxels,
              .depth = block.rows,
              .width = block.width,
              .lanes = blocks.lanes(),
              .depth_block = blocks.depth_block(),
              .run = {voxels, source_pitch},
              .bias = epilogues[i].is_only_bias() ? epilogues[i].bias.data() : nullptr,
              .prefetcher = &prefetcher});
    if (!epilogues[i].is_only_bias()) epilogues[i].apply(dest + block.dests.first, {1, 1, voxels}, dest_pitch);
  }
}

// The weights must fit L2, since each slab reads them all.
bool PointwiseSlabs::suit(const PlainConv& conv) {
  const std::int64_t voxels = conv.x_size.product();
  return conv.is_pointwise() && conv.x_channels * conv.y_channels <= l2_floats &&
         voxels >= slab_voxels * slabs_per_task &&
         conv.batch * voxels * (conv.x_channels + conv.y_channels) > far_floats;
}

bool PointwiseSlabs::is_matrix(const View<float>& volume) {
  bool holds = true;
  volume.for_each_part([&](const View<float>& part, std::int64_t /*first*/) {
    holds &= part.channel_step == 1 && is_evenly_spaced(part.size, part.step);
  });
  return holds;
}

PointwiseSlabs::PointwiseSlabs(const BlockedProblem& last, Workspace& workspace) {
  if (last.problem.pass == Pass::WeightGrad || !suit(last.problem.conv)) return;
  if (const Problem<float>* const before = last.problem.before) {
    blocked_before_.emplace(*before, ChannelBlocks(*before), workspace);
    before_.emplace(*blocked_before_, before->x.channels, workspace);
    weights_before_ = workspace.take<float>(blocked_before_->packer.floats());
  }
  last_.emplace(last, before_ ? before_->dest_pitch : last.correlation.source.channels, workspace);
  packed_ = workspace.take_each<float>(slab_voxels * first().source_pitch);
}

// Whoever pairs two layers has checked the source, and gives a new destination. A single layer does better without
// slabs if its destination is planar.
bool PointwiseSlabs::serves() const {
  return before_ || (last_ && is_matrix(last_->blocked.problem.x) && is_matrix(last_->blocked.problem.y));
}

void PointwiseSlabs::correlate(const float* weights) const {
  if (before_) before_->blocked.packer.pack(weights_before_);
  const Layer& last = *last_;
  const Problem<float>& problem = last.blocked.problem;
  const View<float> source = as_rows(first().blocked.correlation.source);
  const View<float> dest = as_rows(last.blocked.correlation.dest);
  const ChannelSlice from = {source, {0, source.channels}, nullptr, first().source_pitch};
  const ChannelSlice to = {dest, {0, dest.channels}, nullptr, last.dest_pitch};
  const bool reads_in_place = from.is_like_packed() && source.step.w == from.pitch;
  const bool writes_in_place = to.is_like_packed() && dest.step.w == to.pitch && problem.overwrites();
  const std::int64_t work = last.blocked.packer.floats() + (before_ ? before_->blocked.packer.floats() : 0);

  const Partition slabs = Partition::at_most(divide_up(dest.size.w, slab_voxels), slabs_per_task);
  parallel_for(dest.samples * slabs.parts, problem.threads, [&](std::int64_t task, int worker) {
    const auto region_of = [&](std::int64_t slab) {
      const std::int64_t count = std::clamp<std::int64_t>(dest.size.w - slab * slab_voxels, 0, slab_voxels);
      return Region{task / slabs.parts, {0, 0, slab * slab_voxels}, {1, 1, count}};
    };
    for (std::int64_t slab = slabs.begin(task % slabs.parts); slab < slabs.end(task % slabs.parts); ++slab) {
      Prefetcher prefetcher(slab_voxels * work);
      const Region later = region_of(slab + slabs_ahead);
      prefetcher.add(from, later);
      prefetcher.add(to, later);
      prefetcher.add_residual(problem, to, later);

      const Region region = region_of(slab);
      if (!reads_in_place) pack(from, region, packed_[worker]);
      const float* voxels = reads_in_place ? &source(region.sample, 0, region.origin) : packed_[worker];
      if (before_) {
        before_->apply(voxels, weights_before_, before_->sums[worker], region.extent.w, prefetcher);
        voxels = before_->sums[worker];
      }
      float* const sums = writes_in_place ? &dest(region.sample, 0, region.origin) : last.sums[worker];
      last.apply(voxels, weights, sums, region.extent.w, prefetcher);
      if (!writes_in_place) unpack(problem, to, region, sums);
      add_residual(problem, to, region);
    }
  });
}

}  // namespace voxgrad::kernels
