// One or two 1x1x1 layers on a large volume. Such a layer does little work for each byte, so it waits for memory. Here
// a slab of a few dozen voxels goes all the way from x to y while it is in the cache. The result of a first layer,
// which is the widest tensor of a ConvNeXt block, is then never stored:
//
//   x --> norm --> 1x1x1, activation --> 1x1x1, activation --> + residual --> y
//                  Problem::before       the Problem itself
//
// The additions are those of direct.cpp, in the same order, so no bit changes.
#pragma once
#include <cstdint>
#include <optional>

#include "kernels/conv/gemm/blocked.hpp"

namespace voxgrad::kernels {

class Prefetcher;

class PointwiseSlabs {
 public:
  /// Whether a layer of this shape gains by it.
  static bool suit(const PlainConv& conv);
  /// Whether a volume has adjacent channels and evenly spaced voxels, as the source must.
  static bool is_matrix(const View<float>& volume);

  /// What it takes from the workspace follows from the shapes alone, as `workspace_size` needs.
  PointwiseSlabs(const BlockedProblem& last, Workspace& workspace);

  bool serves() const;
  /// `weights` are those of the last layer, packed.
  void correlate(const float* weights) const;

 private:
  /// A layer's two matrices for one slab, whose rows are the voxels.
  struct Layer {
    Layer(const BlockedProblem& of, std::int64_t pitch, Workspace& workspace);
    void apply(const float* source, const float* weights, float* dest, std::int64_t voxels,
               Prefetcher& prefetcher) const;

    const BlockedProblem& blocked;
    std::int64_t source_pitch;
    std::int64_t dest_pitch;
    const std::int64_t* channels;
    const std::int64_t* source_rows;
    const std::int64_t* dest_rows;
    BlockEpilogue* epilogues;  // one for each channel block
    PerWorker<float> sums;
  };

  const Layer& first() const { return before_ ? *before_ : *last_; }

  std::optional<BlockedProblem> blocked_before_;
  std::optional<Layer> before_;
  std::optional<Layer> last_;  // none if the shape does not suit
  float* weights_before_ = nullptr;
  PerWorker<float> packed_;
};

}  // namespace voxgrad::kernels
