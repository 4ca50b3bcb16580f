// The fused losses of class_loss.cpp, written in plain ops. These are what `create_graph` differentiates and an export
// writes, and the Dice loss of each sample has no other form.
// The arguments have been checked, and the labels are Int32.
#pragma once
#include <voxgrad/loss.hpp>

#include "kernels/classes.hpp"

namespace voxgrad {

/// Each voxel's term of a cross-entropy or a focal loss.
Tensor plain_entropy_terms(const kernels::Entropy& entropy, const Tensor& x, const Tensor& labels);
Tensor plain_entropy_loss(const kernels::Entropy& entropy, const Tensor& x, const Tensor& labels, Reduction reduction);
Tensor plain_dice_loss(const Tensor& logits, const Tensor& labels, const DiceLossOptions& options);

}  // namespace voxgrad
