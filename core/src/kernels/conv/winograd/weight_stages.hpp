// Packed weights on their way to or from the Winograd domain, by the same steps as a Pyramid's:
//
//   taps    [kd][kh][kw][length]          `length` floats: a block's matrix, or one row of it
//     | D
//   slabs   [point d][kh][kw][length]
//     | H
//   strips  [point h][kw][length]         for one point along D
//     | W
//   tiles   [point w][length]             for one point along D and H
#pragma once
#include <cstdint>

#include "kernels/conv/gemm/block_sizes.hpp"
#include "kernels/conv/winograd/transforms.hpp"

namespace voxgrad::kernels {

class WeightPyramid {
 public:
  /// Floats of buffer for the slabs and strips.
  static std::int64_t floats(Int3 kernel, Int3 points, std::int64_t length) {
    return points.d * odd_lines(kernel.h * odd_lines(kernel.w * odd_lines(length))) +
           points.h * odd_lines(kernel.w * odd_lines(length));
  }

  WeightPyramid(float* buffer, Int3 kernel, Int3 points, std::int64_t length)
      : kernel_(kernel),
        length_(length),
        tap_(odd_lines(length)),
        line_(odd_lines(kernel.w * tap_)),
        slab_(odd_lines(kernel.h * line_)),
        slabs_(buffer),
        strips_(buffer + points.d * slab_) {}

  /// Between the taps, which are `step` apart, and the slabs.
  Stage along_d(float* taps, std::int64_t step) const {
    return {.voxels = {taps, kernel_.h * kernel_.w * step, kernel_.w * step, step},
            .points = {slabs_, slab_, line_, tap_},
            .loops = {kernel_.h, kernel_.w, length_}};
  }

  Stage along_h(std::int64_t point_d) const {
    return {.voxels = {slabs_ + point_d * slab_, line_, 0, tap_},
            .points = {strips_, line_, 0, tap_},
            .loops = {1, kernel_.w, length_}};
  }

  /// Between a strip and the tiles, which are `step` apart.
  Stage along_w(std::int64_t point_h, float* tiles, std::int64_t step) const {
    return {.voxels = {strips_ + point_h * line_, tap_}, .points = {tiles, step}, .loops = {.width = length_}};
  }

 private:
  Int3 kernel_;
  std::int64_t length_;
  std::int64_t tap_;  // steps along W, H and D
  std::int64_t line_;
  std::int64_t slab_;
  float* slabs_;
  float* strips_;
};

}  // namespace voxgrad::kernels
