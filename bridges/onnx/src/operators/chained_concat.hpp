// In a DenseNet, each Concat adds a few channels to the result of the one before, and so copies all the others again.
// In prediction, the first of such a chain leaves room in each voxel, and the rest copy only their new channels:
//
//   a voxel in memory   | x x x x x x | added |   room   |
//
// Earlier results stay as they are, since each is a view of the leading channels.
#pragma once
#include "operators/operator.hpp"

namespace voxgrad::onnx_bridge {

/// Its attribute "extends" says that input 0 is the chain's, so that any room in it is free. "later" counts those that
/// follow.
Function build_chained_concat(NodeReader& node);

}  // namespace voxgrad::onnx_bridge
