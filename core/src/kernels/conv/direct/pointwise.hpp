// A 1x1x1 layer on contiguous (N, C, D, H, W) tensors, as PyTorch keeps them. With the voxels in the lanes of the
// vectors, and not the channels, nothing has to be transposed and the weights need no packing:
//
//   dest [dest channel][voxel] = weights [dest channel][source channel] * source [source channel][voxel]
//
// The additions are those of direct.cpp, in the same order, so the layout changes no bit.
#pragma once
#include <cstdint>

#include "kernels/conv/problem/correlation.hpp"
#include "kernels/conv/problem/workspace.hpp"

namespace voxgrad::kernels {

class Pointwise {
 public:
  /// What it takes from the workspace follows from the shapes alone, as `workspace_size` needs.
  Pointwise(const Problem<float>& problem, Workspace& workspace);

  bool serves() const;
  void correlate(std::int64_t depth_block) const;

 private:
  Correlation<float> correlation_;
  std::int64_t pitch_ = 0;  // the most voxels in a task. It is 0 if the layer is not one for this
  std::int64_t* dest_weights_ = nullptr;
  std::int64_t* source_weights_ = nullptr;
  std::int64_t* sum_rows_ = nullptr;
  PerWorker<float> sources_;
  PerWorker<float> sums_;
};

}  // namespace voxgrad::kernels
