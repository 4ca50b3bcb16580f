#include "kernels/conv/bias_grad.hpp"

#include <array>
#include <voxgrad/parallel.hpp>

#include "kernels/conv/gemm/block_sizes.hpp"
#include "kernels/simd/rows.hpp"

namespace voxgrad::kernels {
namespace {

using Sums = std::array<double, widest_block>;

/// Adds `count` voxels, `step` apart, into the sums of `channels` channels. Short runs are summed in T, in vectors, and
/// only their totals in double.
template <class T>
void add_voxels(const T* voxels, std::int64_t count, std::int64_t step, std::int64_t channels,
                std::int64_t channel_step, Sums& sums) {
  constexpr std::int64_t longest_run = 256;
  const simd::RowLoops<T> loops = simd::row_loops_of<T>();
  for (std::int64_t first = 0; first < count; first += longest_run) {
    const simd::Rows<T> run = {voxels + first * step, std::min(longest_run, count - first), channels, step,
                               channel_step};
    std::array<T, widest_block> part = {};
    if (step == 1) {
      loops.fold_each(Fold::Sum, run.transposed(), part.data());
    } else if (channel_step == 1) {
      loops.fold_into(Fold::Sum, run, part.data(), 0);
    } else {
      for_each_in({1, run.count, channels},
                  [&](Int3 at) { part[at.w] += run.first[at.h * step + at.w * channel_step]; });
    }
    for (std::int64_t c = 0; c < channels; ++c) sums[c] += part[c];
  }
}

}  // namespace

template <class T>
void sum_channels(const Problem<T>& problem, const View<T>& dy, T* sums, std::int64_t step) {
  const std::int64_t row_count = dy.samples * dy.size.d * dy.size.h;
  const Partition rows = {row_count, std::clamp<std::int64_t>(row_count * dy.size.w / 128, 1, most_partial_sums)};
  for (std::int64_t first = 0; first < dy.channels; first += widest_block) {
    const std::int64_t channels = std::min(widest_block, dy.channels - first);
    std::array<Sums, most_partial_sums> parts;
    parallel_for(rows.parts, problem.threads, [&](std::int64_t part, int /*worker*/) {
      Sums own = {};
      for (std::int64_t row = rows.begin(part); row < rows.end(part); ++row) {
        const T* const voxels =
            &dy(row / dy.size.h / dy.size.d, first, {row / dy.size.h % dy.size.d, row % dy.size.h, 0});
        add_voxels(voxels, dy.size.w, dy.step.w, channels, dy.channel_step, own);
      }
      parts[part] = own;
    });
    for (std::int64_t c = 0; c < channels; ++c) {
      double sum = 0;
      for (std::int64_t part = 0; part < rows.parts; ++part) sum += parts[part][c];
      problem.finish(sums[(first + c) * step], static_cast<T>(sum));
    }
  }
}

template void sum_channels(const Problem<float>&, const View<float>&, float*, std::int64_t);
template void sum_channels(const Problem<double>&, const View<double>&, double*, std::int64_t);

}  // namespace voxgrad::kernels
