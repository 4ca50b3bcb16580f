// Marks the questions and the exercise of docs/walkthroughs/10_unet.md.
#pragma once
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/math.hpp>
#include <voxgrad/rearrange.hpp>
#include <voxgrad/reduce.hpp>
#include <voxgrad/summary.hpp>
#include <voxgrad/unet.hpp>

#include "marking.hpp"

inline void question_1(const Numbers& field) {
  vg::Sequential net(vg::Conv3d(1, 1, 3, {.stride = 2}), vg::Conv3d(1, 1, 3, {.stride = 2}), vg::Conv3d(1, 1, 3));
  mark(1, field, {static_cast<double>(vg::summary(net, {1, 1, 20, 20, 20}).rows[0].receptive_field[0])});
}

inline void question_2(const Numbers& multiple) {
  mark(2, multiple, {static_cast<double>(vg::UNet3d({.widths = {1, 1, 1, 1, 1}}).total_stride().d)});
}

inline void check_any_size(const std::function<vg::Tensor(vg::UNet3d&, const vg::Tensor&)>& forward) {
  const auto is_right = [&](const vg::Shape& widths, const vg::Shape& size, const vg::Shape& padded_size) {
    vg::UNet3d net({.classes = 3, .widths = widths});
    const auto corner = [&](const vg::Tensor& x) {
      return x.slice(2, 0, size[0]).slice(3, 0, size[1]).slice(4, 0, size[2]);
    };
    const vg::Tensor padded = vg::zeros({1, 1, padded_size[0], padded_size[1], padded_size[2]});
    const vg::Tensor x = corner(padded).copy_(vg::randn(size)).clone();
    const vg::Tensor logits = forward(net, x);
    require(logits.shape() == vg::Shape{1, 3, size[0], size[1], size[2]},
            "The logits must have a channel for each class, and the D, H and W of x.");
    return vg::max(vg::abs(logits - corner(net(padded)))).item() < 1e-3;
  };
  require(is_right({2, 4}, {4, 4, 4}, {4, 4, 4}),
          "Join {what came up, the skip} in that order, and pad nothing if the size fits already.");
  require(is_right({2, 2, 2, 2}, {16, 8, 8}, {16, 8, 8}), "Going up, the skips are used from the last to the first.");
  require(is_right({2, 3, 4}, {5, 8, 10}, {8, 8, 12}),
          "Pad each axis at its far end, to the next multiple of the total stride. vg::pad starts with the LAST axis.");
}
