#pragma once
#include <cstdint>
#include <vector>
#include <voxgrad/containers.hpp>
#include <voxgrad/conv_layers.hpp>
#include <voxgrad/shape.hpp>

namespace voxgrad {

struct UNet3dOptions {
  std::int64_t in_channels = 1;
  std::int64_t classes = 2;
  std::vector<std::int64_t> widths = {16, 32, 64};  ///< the channels of each stage, from the finest to the coarsest
  std::vector<Int3> kernels = {};                   ///< one for each stage, odd. Empty is 3 everywhere
  std::vector<Int3> strides = {};                   ///< one for each stage; the first is 1. Empty is 1, 2, 2, ...
  bool checkpoint = false;                          ///< run each stage again during backward, to train in less memory
};

/// A U-Net: (N, in_channels, D, H, W) to logits (N, classes, D, H, W).
///
/// Each stage runs a convolution, an instance norm and a leaky ReLU, two times over. On the way down a stage's first
/// convolution has the stride. On the way up a transposed convolution undoes it, and its result is joined to that
/// level's skip.
class UNet3d : public Module {
 public:
  explicit UNet3d(const UNet3dOptions& options, const LayerOptions& layer = {});

  Tensor forward(const Tensor& x) override;

  /// With the kernels and strides filled in.
  const UNet3dOptions& options() const { return options_; }
  /// The product of the strides: an input's D, H and W must be multiples of it.
  Int3 total_stride() const;

  /// The parts, for freezing one or for looking at its weights. `up()[i]` and `decoder()[i]` end at stage `i`.
  ModuleList<>& encoder() const { return *encoder_; }
  ModuleList<ConvTranspose3d>& up() const { return *up_; }
  ModuleList<>& decoder() const { return *decoder_; }
  Conv3d& head() const { return *head_; }

 private:
  void check_input(const Tensor& x) const;

  UNet3dOptions options_;
  ModuleList<>* encoder_ = &add("encoder", ModuleList<>());
  ModuleList<ConvTranspose3d>* up_ = &add("up", ModuleList<ConvTranspose3d>());
  ModuleList<>* decoder_ = &add("decoder", ModuleList<>());
  Conv3d* head_ = nullptr;
};

}  // namespace voxgrad
