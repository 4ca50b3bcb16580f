// Marks the questions and the exercise of docs/walkthroughs/07_connections.md.
#pragma once
#include <voxgrad/conv.hpp>
#include <voxgrad/conv_layers.hpp>

#include "marking.hpp"

inline void question_1(const Numbers& parameters) {
  mark(1, parameters, {static_cast<double>(vg::Conv3d(8, 16, 3, {.groups = 4}).num_parameters())});
}

inline void question_2(const vg::ConnectionTable& table) {
  const vg::Tensor x = vg::tensor({1, 10, 100}, {1, 3, 1, 1, 1});
  const vg::Tensor w = vg::tensor({1, 2, 3, 4, 5, 6}, {2, 3, 1, 1, 1});
  mark(2, table.empty() ? Numbers() : numbers(vg::conv3d(x, w, {}, {.connections = table})), {301, 50});
}

inline void check_layers_to_mix(const std::function<int(const vg::ConnectionTable&)>& layers_to_mix) {
  require(layers_to_mix({"OO", "OO"}) == 1, "A dense table mixes all channels in one layer.");
  require(layers_to_mix({"OXXXOO", "OOXXXO", "OOOXXX", "XOOOXX", "XXOOOX", "XXXOOO"}) == 3,
          "In LeNet-5's first six columns an input reaches 3 channels, then 5, then all 6.");
  require(layers_to_mix({"OOXX", "OOXX", "XXOO", "XXOO"}) == 0, "Nothing ever crosses from one group to the other.");
  require(layers_to_mix({"OOO", "OXX", "XOX"}) == 3, "EVERY input must reach every output, and not only input 0.");
  require(layers_to_mix({"XO", "OX"}) == 0,
          "A layer that swaps two channels never mixes them. What a channel held "
          "before a layer is gone, unless the table passes it on.");
}
