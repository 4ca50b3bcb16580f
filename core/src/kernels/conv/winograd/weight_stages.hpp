// Packed weights on their way to the points, or a gradient on its way back, by the same steps as the voxels take:
//
//   taps     [kd][kh][kw][length]          `length` floats: a channel block's matrix, or some rows of it
//     | D
//   after_d  [point d][kh][kw][length]
//     | H
//   after_h  [point h][kw][length]         for one point along D
//     | W
//   points   [point w][length]             for one point along D and H
#pragma once
#include <cstdint>

#include "kernels/conv/gemm/block_sizes.hpp"
#include "kernels/conv/winograd/transforms.hpp"

namespace voxgrad::kernels {

class WeightStages {
 public:
  /// The floats that the two buffers in the middle take.
  static std::int64_t floats(Int3 kernel, Int3 points, std::int64_t length) {
    const Int3 step = steps_for(kernel, length);
    return points.d * step.d + points.h * step.h;
  }

  WeightStages(float* buffer, Int3 kernel, Int3 points, std::int64_t length, std::int64_t lanes)
      : kernel_(kernel),
        lanes_(lanes),
        vectors_(length / lanes),
        step_(steps_for(kernel, length)),
        after_d_(buffer),
        after_h_(buffer + points.d * step_.d) {}

  /// The taps lie `step` floats apart.
  Stage along_d(float* taps, std::int64_t step) const {
    return {.voxels = {taps, kernel_.h * kernel_.w * step, {kernel_.w * step, step, lanes_}},
            .points = {after_d_, step_.d, {step_.h, step_.w, lanes_}},
            .count = {kernel_.h, kernel_.w, vectors_}};
  }

  Stage along_h(std::int64_t point_d) const {
    return {.voxels = {after_d_ + point_d * step_.d, step_.h, {0, step_.w, lanes_}},
            .points = {after_h_, step_.h, {0, step_.w, lanes_}},
            .count = {1, kernel_.w, vectors_}};
  }

  /// The points lie `step` floats apart.
  Stage along_w(std::int64_t point_h, float* points, std::int64_t step) const {
    return {.voxels = {after_h_ + point_h * step_.h, step_.w, lanes_},
            .points = {points, step, lanes_},
            .count = {1, 1, vectors_}};
  }

 private:
  static Int3 steps_for(Int3 kernel, std::int64_t length) {
    const std::int64_t w = odd_lines(length);
    const std::int64_t h = odd_lines(kernel.w * w);
    return {odd_lines(kernel.h * h), h, w};
  }

  Int3 kernel_;
  std::int64_t lanes_;
  std::int64_t vectors_;  // in `length`
  Int3 step_;
  float* after_d_;
  float* after_h_;
};

}  // namespace voxgrad::kernels
