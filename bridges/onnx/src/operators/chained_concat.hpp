// In a DenseNet, each Concat adds a few channels to the result of the one before, and so copies all the others again.
// In prediction, the first of such a chain leaves room in each voxel, and the rest copy only their new channels:
//
//   a voxel in memory   | x x x x x x | added |   room   |
//
// Earlier results stay as they are, since each is a view of the leading channels.
#pragma once
#include "operators/operator.hpp"

namespace voxgrad::onnx_bridge {

/// `cat` of two inputs along the channels.
Tensor chained_concat(const Inputs& in, ChainLink link);

}  // namespace voxgrad::onnx_bridge
