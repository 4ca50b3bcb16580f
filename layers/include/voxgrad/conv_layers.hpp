#pragma once
#include <cstdint>
#include <string>
#include <voxgrad/conv_options.hpp>
#include <voxgrad/module.hpp>
#include <voxgrad/planar.hpp>

namespace voxgrad {

/// What the four convolution layers share. Weights and biases start uniform within 1 / sqrt(fan-in).
///
/// With a connection table, unconnected taps start at zero and stay there, and count neither in the fan-in nor in
/// `num_parameters()`. The table is saved as "connections".
class ConvNd : public Module {
 public:
  Tensor& weight;
  Tensor& bias;  ///< undefined with `no_bias`

  std::int64_t in_channels() const { return spec_.in_channels; }
  std::int64_t out_channels() const { return spec_.out_channels; }
  /// For a 2-D layer, these describe a volume one voxel deep.
  Int3 kernel_size() const { return spec_.kernel_size; }
  const ConvOptions& options() const { return spec_.options; }

  std::string extra_repr() const override;

 protected:
  struct Spec {
    bool transposed;
    bool planar;
    std::int64_t in_channels;
    std::int64_t out_channels;
    Int3 kernel_size;
    ConvOptions options;
  };
  ConvNd(Spec spec, const LayerOptions& layer);

  std::int64_t count_effective(const Tensor& parameter) const override;

 private:
  friend struct Fusion;

  void check_spec() const;
  void initialize(const LayerOptions& layer);

  Spec spec_;
};

/// `conv3d` with a weight (O, I / groups, kD, kH, kW) and a bias (O).
class Conv3d : public ConvNd {
 public:
  Conv3d(std::int64_t in_channels, std::int64_t out_channels, Int3 kernel_size, const ConvOptions& options = {},
         const LayerOptions& layer = {});
  Tensor forward(const Tensor& x) override;
};

/// `conv_transpose3d` with a weight (I, O / groups, kD, kH, kW) and a bias (O).
class ConvTranspose3d : public ConvNd {
 public:
  ConvTranspose3d(std::int64_t in_channels, std::int64_t out_channels, Int3 kernel_size,
                  const ConvOptions& options = {}, const LayerOptions& layer = {});
  Tensor forward(const Tensor& x) override;
};

/// `conv2d` with a weight (O, I / groups, kH, kW) and a bias (O).
class Conv2d : public ConvNd {
 public:
  Conv2d(std::int64_t in_channels, std::int64_t out_channels, Int2 kernel_size, const Conv2dOptions& options = {},
         const LayerOptions& layer = {});
  Tensor forward(const Tensor& x) override;

 private:
  Conv2dOptions planar_options_;
};

/// `conv_transpose2d` with a weight (I, O / groups, kH, kW) and a bias (O).
class ConvTranspose2d : public ConvNd {
 public:
  ConvTranspose2d(std::int64_t in_channels, std::int64_t out_channels, Int2 kernel_size,
                  const Conv2dOptions& options = {}, const LayerOptions& layer = {});
  Tensor forward(const Tensor& x) override;

 private:
  Conv2dOptions planar_options_;
};

}  // namespace voxgrad
