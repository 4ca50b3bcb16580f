// A 1-D convolution drawn as the matrix that it multiplies its input by.
#pragma once
#include <voxgrad/compare.hpp>
#include <voxgrad/figure.hpp>

#include "lesson.hpp"

/// Column i of the matrix is what `op` makes of a row that is 1 at i and 0 elsewhere.
inline vg::Figure draw_matrix(const auto& op, std::int64_t inputs, vg::HeatmapOptions options) {
  const vg::Tensor units = vg::one_hot(vg::arange(inputs)).to(vg::DType::Float32).reshape({inputs, 1, 1, 1, inputs});
  const vg::Tensor matrix = op(units).reshape({inputs, -1}).transpose(0, 1);
  options.size = 40 * std::ranges::max(matrix.shape());
  options.limits = {{-4, 4}};  // so that zeros are white
  return vg::plot_heatmap(matrix, options);
}
