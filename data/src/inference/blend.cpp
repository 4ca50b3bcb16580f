#include <algorithm>
#include <cmath>
#include <voxgrad/parallel.hpp>

#include "inference/blend.hpp"
#include "kernels/dispatch.hpp"

namespace voxgrad::data {

std::vector<Box> WindowLayout::windows_in(const Box& region) const {
  std::vector<Box> windows;
  for_each_voxel({std::ssize(starts[0]), std::ssize(starts[1]), std::ssize(starts[2])}, [&](Int3 which, std::int64_t) {
    Box window;
    for (int axis = 0; axis < 3; ++axis) {
      window.begin[axis] = starts[axis][which[axis]];
      window.end[axis] = window.begin[axis] + size[axis];
      if (window.begin[axis] >= region.end[axis] || window.end[axis] <= region.begin[axis]) return;
    }
    windows.push_back(window);
  });
  return windows;
}

std::vector<float> gaussian_weights(std::int64_t length, double sigma_scale) {
  std::vector<float> weights(length);
  for (std::int64_t i = 0; i < length; ++i) {
    const double z = (i - (length - 1) / 2.0) / (length * sigma_scale);
    weights[i] = static_cast<float>(std::exp(-z * z / 2));
  }
  return weights;
}

void add_window(Tensor& sums, const Box& region, const WindowLayout& layout, const Box& window, const Tensor& values) {
  const Tensor by_voxel = values.to(sums.dtype()).permute({1, 2, 3, 0}).contiguous();
  const std::int64_t channels = values.size(0);
  // The size of the part that the window and the region share, and where it starts in each.
  Int3 shared;
  Int3 in_window;
  Int3 in_region;
  for (int axis = 0; axis < 3; ++axis) {
    const std::int64_t begin = std::max(window.begin[axis], region.begin[axis]);
    shared[axis] = std::min(window.end[axis], region.end[axis]) - begin;
    in_window[axis] = begin - window.begin[axis];
    in_region[axis] = begin - region.begin[axis];
  }
  kernels::with_float_type(sums.dtype(), [&]<class T>() {
    const T* from = by_voxel.data<T>() + offset_of(in_window, layout.size) * channels;
    T* to = sums.data<T>() + offset_of(in_region, region.size()) * channels;
    const auto add_voxel = [&](Int3 step) {
      float weight = 1;
      for (int axis = 0; axis < 3; ++axis) weight *= layout.weights[axis][in_window[axis] + step[axis]];
      weight = std::max(weight, layout.least_weight);
      const T* source = from + offset_of(step, layout.size) * channels;
      T* target = to + offset_of(step, region.size()) * channels;
      for (std::int64_t c = 0; c < channels; ++c) target[c] += weight * source[c];
    };
    parallel_for(shared.d, [&](std::int64_t d) {
      for_each_voxel({1, shared.h, shared.w}, [&](Int3 step, std::int64_t) { add_voxel({d, step.h, step.w}); });
    });
  });
}

}  // namespace voxgrad::data
