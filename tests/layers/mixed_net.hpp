// A small network with one of everything: a bare parameter, a list, two inputs, buffers and dropout.
#pragma once
#include <voxgrad/voxgrad.hpp>

#include "support/expect.hpp"

struct Gate : vg::Module {
  vg::Conv3d& mix = add("mix", vg::Conv3d(2, 2, 1));

  using Module::forward;
  vg::Tensor forward(const vg::Tensor& x, const vg::Tensor& signal) { return x * vg::sigmoid(mix(signal)); }
};

struct Net : vg::Module {
  vg::Tensor& gain = register_parameter("gain", vg::ones({1}));
  vg::Conv3d& first = add("first", vg::Conv3d(1, 2, 3, {.padding = 1}, vg::no_bias));
  vg::ModuleList<Gate>& gates = add("gates", vg::ModuleList<Gate>());
  vg::Sequential& last = add("last", vg::Sequential(vg::BatchNorm3d(2), vg::Dropout(0.25)));

  Net() { gates.append(Gate()); }

  vg::Tensor forward(const vg::Tensor& x) override {
    vg::Tensor y = first(x);
    for (Gate& gate : gates) y = gate.forward(y, y);
    return last(y) * gain;
  }
};
