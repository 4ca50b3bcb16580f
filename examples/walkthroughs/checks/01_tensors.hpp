// Marks the questions and the exercise of docs/walkthroughs/01_tensors.md.
#pragma once
#include "marking.hpp"

/// A view that starts at the first element of `x`, and has any shape and strides.
inline vg::Tensor view_of(vg::Tensor x, const vg::Shape& shape, const vg::Shape& strides) {
  return vg::from_blob(x.strided_data<float>(), shape, strides);
}

inline void question_1(const Numbers& strides) {
  mark(1, strides, numbers(vg::zeros({2, 3, 4}).permute({2, 0, 1}).strides()));
}

inline void question_2(const Numbers& strides) {
  mark(2, strides, numbers(vg::zeros({3, 4}).slice(0, 0, 3, 2).slice(1, 0, 4, 3).strides()));
}

inline void check_windows(const std::function<vg::Tensor(const vg::Tensor&, std::int64_t, std::int64_t)>& windows) {
  vg::Tensor line = vg::tensor({1, 2, 0, 3, 1});
  const vg::Tensor view = windows(line, 3, 1);
  require(view.shape() == vg::Shape{3, 3}, "Five numbers have three windows of three, so the shape is (3, 3).");
  require(agree(numbers(view), {1, 2, 0, 2, 0, 3, 0, 3, 1}), "The next window starts only one element further on.");
  line.fill_(7);
  require(view.at({1, 1}) == 7, "The result must be a view of x, and not a copy.");

  const vg::Tensor volume = vg::arange(5 * 6 * 9, vg::DType::Float32).reshape({5, 6, 9});
  const auto holds_the_right_voxel = [&](const vg::Tensor& x) {
    return windows(x, 2, 3).at({1, 1, 1, 1, 0, 1}) == x.at({4, 3, 4});
  };
  require(windows(volume, 2, 3).shape() == vg::Shape{2, 2, 3, 2, 2, 2},
          "With size 2 and step 3, a (5, 6, 9) volume has 2 x 2 x 3 windows. Those three axes come first.");
  require(holds_the_right_voxel(volume), "The step is between windows. Inside a window the elements are neighbours.");
  require(holds_the_right_voxel(volume.transpose(0, 2)), "x may itself be a view. Build on x.strides().");
}
