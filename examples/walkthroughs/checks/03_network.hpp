// Marks the questions and the exercise of docs/walkthroughs/03_network.md.
#pragma once
#include <voxgrad/activation.hpp>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/linear_layers.hpp>

#include "marking.hpp"

/// A network with one hidden layer: y = bias + the sum over i of weights[i] * relu(x - corners[i]).
struct HandMadeNetwork {
  Numbers corners;
  Numbers weights;
  double bias = 0;
};

inline void question_1(const Numbers& parameters) {
  const std::int64_t count = vg::Linear(4, 10).num_parameters() + vg::Linear(10, 3).num_parameters();
  mark(1, parameters, {static_cast<double>(count)});
}

inline void question_2(const Numbers& weights) {
  const vg::Tensor x = vg::tensor({-2, 3});
  mark(2, weights.size() == 2 ? numbers(weights[0] * vg::relu(x) + weights[1] * vg::relu(-x)) : weights, {-2, 3});
}

inline void check_through_points(const std::function<HandMadeNetwork(const Numbers&, const Numbers&)>& through_points) {
  const auto passes = [&](const Numbers& xs, const Numbers& ys) {
    const HandMadeNetwork net = through_points(xs, ys);
    require(net.corners.size() == net.weights.size(), "Each hidden unit has one corner and one weight.");
    const vg::Tensor x = vg::tensor(xs);
    vg::Tensor y = vg::full_like(x, net.bias);
    for (std::size_t i = 0; i < net.corners.size(); ++i) y = y + net.weights[i] * vg::relu(x - net.corners[i]);
    return agree(numbers(y), ys);
  };
  require(passes({0, 1}, {0, 2}), "Two points need one unit, with its corner at the first point.");
  require(passes({1, 3}, {5, 4}), "Left of all the corners, y is the bias. A slope is the rise divided by the run.");
  require(passes({0, 1, 2}, {0, 1, 0}), "A unit stays on to the right of its corner, so the slopes of the units add.");
  require(passes({-2, -0.5, 0, 3, 3.5, 6}, {1, 4, -1, -1, 2, 0}),
          "Each unit changes the slope of the piece before it.");
}
