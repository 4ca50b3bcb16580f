#pragma once
#include <voxgrad/tensor.hpp>

namespace voxgrad {

/// Volumes with a class for each voxel.
struct LabeledBatch {
  Tensor images = {};  ///< Float32, (N, C, D, H, W)
  Tensor labels = {};  ///< Int32, (N, D, H, W)
};

}  // namespace voxgrad
