#include "kernels/conv/direct/pointwise.hpp"

#include <algorithm>
#include <voxgrad/parallel.hpp>

#include "kernels/conv/gemm/block_sizes.hpp"
#include "kernels/conv/gemm/lanes.hpp"
#include "kernels/conv/gemm/microkernel.hpp"
#include "kernels/conv/gemm/prefetcher.hpp"

namespace voxgrad::kernels {
namespace {

/// Asks for a run of voxels of each channel. To the prefetcher, the channels are the rows of an image.
void prefetch_run(Prefetcher& prefetcher, View<float> tensor, std::int64_t sample, std::int64_t first,
                  std::int64_t count) {
  tensor.size = {1, tensor.channels, tensor.size.product()};
  tensor.step = {0, tensor.channel_step, 1};
  tensor.channels = 1;
  prefetcher.add({tensor, {0, 1}, nullptr, 1},
                 {.sample = sample, .origin = {0, 0, first}, .extent = {1, tensor.size.h, count}, .spacing = 1});
}

}  // namespace

Pointwise::Pointwise(const Problem<float>& problem, Workspace& workspace)
    : correlation_(problem, problem.pass == Pass::InputGrad) {
  const PlainConv& conv = problem.conv;
  const std::int64_t voxels = conv.x_size.product();
  const std::int64_t fewest = std::min(voxels, conv.batch * voxels / problem.threads);  // in a thread's run
  if (!conv.is_pointwise() || problem.pass == Pass::WeightGrad || fewest < fewest_direct_cells) return;

  const std::int64_t sources = correlation_.source.channels;
  const std::int64_t dests = correlation_.dest.channels;
  // Long runs stream best, but L2 also takes the next task's voxels. Processors with AVX-512 have more of it.
  const std::int64_t room = vector_lanes() == 16 ? l2_floats : l2_floats / 4;
  pitch_ = odd_lines(std::max(std::min(room / (sources + dests), fewest / 2), fewest_direct_cells));
  dest_weights_ = workspace.take<std::int64_t>(dests);
  source_weights_ = workspace.take<std::int64_t>(sources);
  sum_rows_ = workspace.take<std::int64_t>(dests);
  sources_ = workspace.take_each<float>(sources * pitch_);
  sums_ = workspace.take_each<float>(dests * pitch_);
}

bool Pointwise::serves() const {
  const auto is_contiguous = [](const View<float>& view) {
    return view.data != nullptr && !view.is_deferred() && view.step.w == 1 && is_evenly_spaced(view.size, view.step);
  };
  const Problem<float>& problem = correlation_.problem;
  const bool is_plain =
      problem.overwrites() && problem.epilogue == nullptr && problem.residual == nullptr && !problem.keeps_weights;
  return pitch_ > 0 && is_plain && is_contiguous(problem.x) && is_contiguous(problem.y);
}

void Pointwise::correlate(std::int64_t depth_block) const {
  const View<float>& source = correlation_.source;
  const View<float>& dest = correlation_.dest;
  const float* const weights = correlation_.taps(0, 0);
  for (std::int64_t c = 0; c < source.channels; ++c) source_weights_[c] = correlation_.taps(c, 0) - weights;
  for (std::int64_t c = 0; c < dest.channels; ++c) dest_weights_[c] = correlation_.taps(0, c) - weights;
  for (std::int64_t c = 0; c < dest.channels; ++c) sum_rows_[c] = c * pitch_;

  const std::int64_t voxels = source.size.product();
  const std::int64_t runs = divide_up(voxels, pitch_);
  parallel_for(source.samples * runs, correlation_.problem.threads, [&](std::int64_t task, int worker) {
    const std::int64_t first = task % runs * pitch_;
    const std::int64_t count = std::min(pitch_, voxels - first);
    const std::int64_t width = round_up(count, line_floats);
    for (std::int64_t c = 0; c < source.channels; ++c) {
      float* const row = sources_[worker] + c * pitch_;
      std::fill(std::copy_n(&source(task / runs, c, 0) + first, count, row), row + width, 0.0F);
    }
    Prefetcher prefetcher(source.channels * dest.channels * width);
    prefetch_run(prefetcher, dest, task / runs, first, count);
    prefetch_run(prefetcher, source, task / runs, first + count, pitch_);
    multiply({.a = weights,
              .a_rows = dest_weights_,
              .a_columns = source_weights_,
              .b = sources_[worker],
              .b_step = pitch_,
              .c = sums_[worker],
              .c_rows = sum_rows_,
              .rows = dest.channels,
              .depth = source.channels,
              .width = width,
              .lanes = vector_lanes(),
              .depth_block = depth_block,
              .prefetcher = &prefetcher});
    for (std::int64_t c = 0; c < dest.channels; ++c) {
      const float* const sums = sums_[worker] + c * pitch_;
      const float bias = correlation_.bias(c % correlation_.problem.channel_period);
      std::transform(sums, sums + count, &dest(task / runs, c, 0) + first, [bias](float sum) { return sum + bias; });
    }
  });
}

}  // namespace voxgrad::kernels
