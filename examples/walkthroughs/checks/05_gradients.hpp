// Marks the questions and the exercise of docs/walkthroughs/05_gradients.md.
#pragma once
#include <voxgrad/conv.hpp>
#include <voxgrad/pooling.hpp>
#include <voxgrad/tape.hpp>

#include "marking.hpp"

/// The gradients of x and of w at stride 2, for dy = (1, 2).
inline std::pair<Numbers, Numbers> strided_gradients() {
  const vg::Tensor x = row({1, 2, 0, 3, 1}).set_requires_grad();
  const vg::Tensor w = row({1, 2, 3}).set_requires_grad();
  vg::Tape tape;
  tape.backward(vg::conv3d(x, w, {}, {.stride = {1, 1, 2}}), row({1, 2}));
  return {numbers(x.grad()), numbers(w.grad())};
}

inline void question_1(const Numbers& dx) { mark(1, dx, strided_gradients().first); }
inline void question_2(const Numbers& dw) { mark(2, dw, strided_gradients().second); }

inline void check_max_pool_gradient(const std::function<Numbers(const Numbers&, const Numbers&, int, int)>& gradient) {
  const auto is_right = [&](const Numbers& values, const Numbers& dy, int size, int stride) {
    const vg::Tensor x = row(values).set_requires_grad();
    vg::Tape tape;
    tape.backward(vg::max_pool3d(x, {1, 1, size}, {.stride = {1, 1, stride}}), row(dy));
    return agree(gradient(values, dy, size, stride), numbers(x.grad()));
  };
  require(is_right({1, 2, 3, 0, 9}, {5, 7}, 2, 2),
          "dx is as long as x. Only a window's largest element affects its output, and it does so with slope 1.");
  require(is_right({-4, -2, -1, -3}, {5, 7}, 2, 2), "The largest element of a window may be negative.");
  require(is_right({1, 2, 8, 3, 1, 0, 4}, {1, 10, 100}, 3, 2), "Windows can overlap, and choose the same element.");
  require(is_right({6, 6, 2, 6}, {1, 10}, 3, 1), "Of equal elements, only the first in the window is chosen.");
}
