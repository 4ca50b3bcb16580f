#include "kernels/conv/space_to_depth.hpp"

#include <algorithm>
#include <voxgrad/parallel.hpp>

namespace voxgrad::kernels {
namespace {

/// The copies move one float at a time.
constexpr double cycles_per_float = 1.5;

/// A new array in the workspace. A volume is channels-last, and a weight is contiguous.
View<float> take_array(Workspace& workspace, std::int64_t samples, std::int64_t channels, Int3 size, bool is_volume) {
  const std::int64_t w = is_volume ? channels : 1;
  return {.data = workspace.take<float>(samples * channels * size.product()),
          .samples = samples,
          .channels = channels,
          .size = size,
          .sample_step = channels * size.product(),
          .channel_step = is_volume ? 1 : size.product(),
          .step = {size.h * size.w * w, size.w * w, w}};
}

}  // namespace

bool SpaceToDepth::serves(const Problem<float>& problem) {
  const PlainConv& conv = problem.conv;
  for (int axis = 0; axis < 3; ++axis) {
    if (conv.stride[axis] > 1 && (conv.dilation[axis] > 1 || conv.kernel[axis] < conv.stride[axis])) return false;
  }
  return conv.is_dense() && conv.stride != 1;
}

bool SpaceToDepth::is_exact(const PlainConv& conv) {
  return conv.kernel.d % conv.stride.d == 0 && conv.kernel.h % conv.stride.h == 0 && conv.kernel.w % conv.stride.w == 0;
}

SpaceToDepth::SpaceToDepth(const Problem<float>& problem, Workspace& workspace) : outer_(problem), inner_(problem) {
  PlainConv& conv = inner_.conv;
  conv.x_channels *= conv.stride.product();
  for (int axis = 0; axis < 3; ++axis) {
    conv.kernel[axis] = divide_up(conv.kernel[axis], conv.stride[axis]);
    // The copy holds the padding, and also any voxels at the end that no tap reads, since they have a gradient too.
    conv.x_size[axis] = std::max(conv.y_size[axis] + (conv.kernel[axis] - 1) * conv.dilation[axis],
                                 divide_up(conv.pad[axis] + conv.x_size[axis], conv.stride[axis]));
  }
  conv.stride = 1;
  conv.pad = 0;
  inner_.x = take_array(workspace, conv.batch, conv.x_channels, conv.x_size, /*is_volume=*/true);
  inner_.weight = take_array(workspace, conv.y_channels, conv.x_channels, conv.kernel, /*is_volume=*/false);
  if (problem.pass == Pass::Output) return;
  // The result is a copy, and `after` finishes it.
  inner_.channel_period = problem.conv.x_channels;
  inner_.scale = 1;
  inner_.accumulate = false;
}

/// Calls `body(outer element, inner element)` for each inner element that is not padding. Inner voxel i of channel
/// (phase, c) is outer voxel i * stride + phase - pad of channel c. With `clears`, the padding is set to zero.
template <class Body>
void SpaceToDepth::for_each_pair(const View<float>& outer, const View<float>& inner, Int3 pad, bool clears,
                                 const Body& body) const {
  const Int3 stride = outer_.conv.stride;
  const std::int64_t outer_step = stride.w * outer.step.w;
  const std::int64_t inner_step = inner.step.w;
  parallel_for(inner.samples * inner.size.d, outer_.threads, [&](std::int64_t task, int /*worker*/) {
    const std::int64_t n = task / inner.size.d;
    for (Int3 row = {task % inner.size.d, 0, 0}; row.h < inner.size.h; ++row.h) {
      std::int64_t channel = 0;
      for_each_in(stride, [&](Int3 phase) {
        const Int3 from = {row.d * stride.d + phase.d - pad.d, row.h * stride.h + phase.h - pad.h, 0};
        const auto voxels_before = [&](std::int64_t w) {
          return std::min(divide_up(std::max<std::int64_t>(w + pad.w - phase.w, 0), stride.w), inner.size.w);
        };
        const std::int64_t first = voxels_before(0);
        const std::int64_t end = is_inside(from, outer.size) ? voxels_before(outer.size.w) : first;
        for (std::int64_t c = 0; c < outer.channels; ++c, ++channel) {
          const std::int64_t start = outer.offset_of(n, c, {from.d, from.h, phase.w - pad.w});
          float* const outer_data = outer.data;
          float* const inner_row = &inner(n, channel, row);
#pragma GCC unroll 4
          for (std::int64_t i = first; i < end; ++i)
            body(outer_data[start + i * outer_step], inner_row[i * inner_step]);
          for (std::int64_t i = 0; i < first && clears; ++i) inner_row[i * inner_step] = 0;
          for (std::int64_t i = end; i < inner.size.w && clears; ++i) inner_row[i * inner_step] = 0;
        }
      });
    }
  });
}

void SpaceToDepth::before(bool has_weights) const {
  const auto copy = [](float from, float& to) { to = from; };
  if (outer_.pass != Pass::InputGrad) for_each_pair(outer_.x, inner_.x, outer_.conv.pad, /*clears=*/true, copy);
  if (outer_.pass != Pass::WeightGrad && !has_weights)
    for_each_pair(outer_.weight, inner_.weight, 0, /*clears=*/true, copy);
}

void SpaceToDepth::after() const {
  if (outer_.pass == Pass::Output) return;
  const Int3 pad = outer_.pass == Pass::InputGrad ? outer_.conv.pad : 0;
  const auto move = [&](const auto& body) {
    for_each_pair(outer_.result(), inner_.result(), pad, /*clears=*/false, body);
  };
  if (outer_.overwrites()) return move([](float& to, float sum) { to = sum; });
  move([&](float& to, float sum) { outer_.finish(to, sum); });
}

double SpaceToDepth::cycles() const {
  return cycles_per_float *
         (inner_.x.samples * inner_.x.sample_step + inner_.weight.samples * inner_.weight.sample_step);
}

}  // namespace voxgrad::kernels
