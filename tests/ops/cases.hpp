// A use of every op, on inputs of any size. tests/expected/ops.py has the same cases in PyTorch.
#pragma once
#include <string>
#include <utility>
#include <vector>
#include <voxgrad/tensor.hpp>

struct Inputs {
  voxgrad::Tensor x;       // (N, C, D, H, W), normal
  voxgrad::Tensor other;   // the same
  voxgrad::Tensor unit;    // the same shape, within (0, 1)
  voxgrad::Tensor gate;    // (N, 1, D, H, W), normal
  voxgrad::Tensor weight;  // (C), above 0
  voxgrad::Tensor bias;    // (C), normal
  voxgrad::Tensor labels;  // (N, D, H, W), below C

  /// All but the labels, by name.
  std::vector<std::pair<std::string, voxgrad::Tensor*>> floats() {
    return {{"x", &x}, {"other", &other}, {"unit", &unit}, {"gate", &gate}, {"weight", &weight}, {"bias", &bias}};
  }
};

struct Case {
  std::string name;
  voxgrad::Tensor (*run)(const Inputs& inputs);
  bool mixes_constants = false;  // one input is used both as a constant and not, so finite differences cannot apply
};

const std::vector<Case>& all_cases();
