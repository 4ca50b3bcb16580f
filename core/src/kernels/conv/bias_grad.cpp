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
  std::array<T, line_floats * widest_block> part;
  while (count > 0) {
    // Voxels without gaps between them are summed side by side, so many that they fill whole vectors.
    const bool is_dense = count >= 4 * line_floats && (step == 1 || step == channels * channel_step);
    const std::int64_t abreast = !is_dense ? 1 : step > 1 && channels % line_floats == 0 ? 4 : line_floats;
    const std::int64_t rows = std::min(longest_run, count / abreast);
    const std::int64_t length = step == 1 ? channels : abreast * channels;
    std::fill_n(part.begin(), length, T(0));
    if (step == 1) {
      loops.fold_each(Fold::Sum, {voxels, channels, rows * abreast, channel_step}, part.data());
    } else if (channel_step == 1) {
      loops.fold_into(Fold::Sum, {voxels, rows, length, abreast * step}, part.data(), 0);
    } else {
      for_each_in({1, rows, length},
                  [&](Int3 at) { part[at.w] += voxels[at.h * abreast * step + at.w * channel_step]; });
    }
    for_each_in({1, length / channels, channels}, [&](Int3 at) { sums[at.w] += part[at.h * channels + at.w]; });
    voxels += rows * abreast * step;
    count -= rows * abreast;
  }
}

}  // namespace

template <class T>
void sum_channels(const Problem<T>& problem, const View<T>& dy, T* sums, std::int64_t step) {
  const std::int64_t volume = dy.size.product();
  const std::int64_t row = is_evenly_spaced(dy.size, dy.step) ? volume : dy.size.w;  // the voxels that lie evenly
  const Partition voxels = {dy.samples * volume,
                            std::clamp<std::int64_t>(dy.samples * volume / 128, 1, most_partial_sums)};
  for (std::int64_t first = 0; first < dy.channels; first += widest_block) {
    const std::int64_t channels = std::min(widest_block, dy.channels - first);
    std::array<Sums, most_partial_sums> parts;
    parallel_for(voxels.parts, problem.threads, [&](std::int64_t part, int /*worker*/) {
      Sums own = {};
      for (std::int64_t voxel = voxels.begin(part), count = 0; voxel < voxels.end(part); voxel += count) {
        count = std::min(voxels.end(part) - voxel, row - voxel % row);
        add_voxels(&dy(voxel / volume, first, position_in(dy.size, voxel % volume)), count, dy.step.w, channels,
                   dy.channel_step, own);
      }
      parts[part] = own;
    });
    for (std::int64_t c = 0; c < channels; ++c) {
      double sum = 0;
      for (std::int64_t part = 0; part < voxels.parts; ++part) sum += parts[part][c];
      problem.finish(sums[(first + c) * step], static_cast<T>(sum));
    }
  }
}

template void sum_channels(const Problem<float>&, const View<float>&, float*, std::int64_t);
template void sum_channels(const Problem<double>&, const View<double>&, double*, std::int64_t);

}  // namespace voxgrad::kernels
