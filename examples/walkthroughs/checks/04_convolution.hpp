// Marks the questions and the exercise of docs/walkthroughs/04_convolution.md.
#pragma once
#include <voxgrad/conv.hpp>
#include <voxgrad/random.hpp>

#include "marking.hpp"

inline void question_1(const Numbers& shape) {
  const vg::ConvOptions options = {.stride = 2, .padding = 1, .dilation = 2};
  mark(1, shape, numbers(vg::conv3d(vg::zeros({2, 3, 9, 10, 20}), vg::zeros({4, 3, 3, 3, 3}), {}, options).shape()));
}

inline void question_2(const Numbers& w) {
  const vg::ConvOptions padded = {.padding = {0, 0, 1}};
  mark(2, w.size() == 3 ? numbers(vg::conv3d(row({1, 2, 0, 3, 1}), row(w), {}, padded)) : w, {0, 1, 2, 0, 3});
}

inline void check_merge(const std::function<vg::Tensor(const vg::Tensor&, const vg::Tensor&)>& merge) {
  const auto convolve = [](const vg::Tensor& x, const vg::Tensor& w) {
    return vg::conv3d(x, w.unsqueeze(2).unsqueeze(2).to(x.dtype()));
  };
  const auto is_right = [&](const vg::Shape& first_shape, const vg::Shape& second_shape) {
    const vg::Tensor first = vg::randn(first_shape, vg::DType::Float64);
    const vg::Tensor second = vg::randn(second_shape, vg::DType::Float64);
    const vg::Tensor both = merge(first, second);
    require(both.shape() == vg::Shape{second.size(0), first.size(1), first.size(2) + second.size(2) - 1},
            "The shape is wrong. Which channels go in and come out, and how many inputs does one output depend on?");
    const vg::Tensor x = vg::randn({1, first.size(1), 1, 1, 12}, vg::DType::Float64);
    return agree(numbers(convolve(x, both)), numbers(convolve(convolve(x, first), second)));
  };
  require(is_right({1, 1, 3}, {1, 1, 2}),
          "Weight j of the second kernel reads a window that starts j further on. Several products land in one place.");
  require(is_right({3, 2, 2}, {4, 3, 3}), "An input reaches an output through EVERY channel in between. Add them all.");
}
