// A look inside a network as it runs on one volume. It changes no weight.
#pragma once
#include <optional>
#include <vector>

#include "training.hpp"

namespace playground {

/// An entry of the tape, with the tensors that went through it. `x` is its first input.
struct InspectedOp {
  vg::TapeEntry entry = {};
  vg::Tensor x = {};
  vg::Tensor y = {};
  vg::Tensor dx = {};
  vg::Tensor dy = {};
  vg::Tensor weight = {};  ///< of a convolution
  vg::Tensor dweight = {};
};

struct InspectOptions {
  bool backward = false;               ///< also fill in the gradients
  std::optional<vg::Int3> voxel = {};  ///< the voxel whose `influence` is wanted
};

struct Inspection {
  vg::Tensor logits = {};  ///< (1, classes, D, H, W)
  double loss = 0;
  std::vector<InspectedOp> ops = {};
  vg::Tensor influence = {};  ///< d (the log-odds of the voxel's answer) / d image
};

Inspection inspect(Network& network, const vg::LabeledBatch& volume, const InspectOptions& options);

}  // namespace playground
